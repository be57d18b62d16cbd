package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// source is one place that a server's programs can come from.
type source struct {
	flavor flavor
	// standIn names the server when it takes the place of another flavor.
	standIn string
	// folders are globs that hold the programs: absolute ones, searched after
	// PATH, or else relative to the entry in the cache.
	folders []string

	entry       string // its folder in the cache; empty for the machine's own programs
	description string
	install     func(ctx context.Context, dir string) error
}

var (
	systemPostgres = source{flavor: postgres, folders: []string{
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
	}}
	systemMariaDB = source{flavor: mariadb, folders: []string{"/usr/sbin", "/usr/libexec"}}
	systemMySQL   = source{flavor: mysql, standIn: "mysql", folders: []string{"/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin"}}

	debianPostgres = source{
		flavor: postgres, entry: "debian-postgresql", folders: []string{"usr/lib/postgresql/*/bin"},
		description: "PostgreSQL from the system's apt packages", install: debian("postgresql"),
	}
	debianMariaDB = source{
		flavor: mariadb, entry: "debian-mariadb", folders: []string{"usr/sbin", "usr/bin"},
		description: "MariaDB from the system's apt packages", install: debian("mariadb-server-core", "mariadb-client-core"),
	}
	condaPostgres = source{
		flavor: postgres, entry: "postgresql-18", folders: []string{"bin", "Library/bin"},
		description: "PostgreSQL 18 from conda-forge", install: conda("postgresql=18"),
	}
	condaMySQL = source{
		flavor: mysql, standIn: "mysql84", entry: "mysql-8.4", folders: []string{"bin", "Library/bin"},
		description: "MySQL 8.4 from conda-forge", install: conda("mysql-server=8.4"),
	}
	condaMySQLClient = source{
		flavor: mysql, entry: "mysql-client-8.4", folders: []string{"bin", "Library/bin"},
		description: "MySQL's client from conda-forge", install: conda("mysql-client=8.4"),
	}
)

// findInstalled returns the first source that has its program already, or an empty path.
func findInstalled(ctx context.Context, sources []source, program func(source) string) (source, string) {
	for _, s := range sources {
		if path := s.find(ctx, program(s)); path != "" {
			return s, path
		}
	}
	return source{}, ""
}

// installAny installs the first source that this machine can, and returns its program.
func installAny(ctx context.Context, sources []source, program func(source) string, log io.Writer) (source, string, error) {
	var errs []error
	for _, s := range sources {
		if s.entry == "" {
			continue
		}
		if len(errs) > 0 {
			fmt.Fprintf(log, "dbtest: %v\n", errs[len(errs)-1])
		}
		path, err := s.installOnce(ctx, program(s), log)
		if err == nil {
			return s, path, nil
		}
		errs = append(errs, fmt.Errorf("cannot install %s: %w", s.description, err))
	}
	return source{}, "", errors.Join(errs...)
}

func (s source) find(ctx context.Context, program string) string {
	if s.entry != "" {
		dir, ok := cached(s.entry)
		if !ok {
			return ""
		}
		return search(dir, s.folders, program)
	}
	path, err := exec.LookPath(program)
	if err != nil {
		path = search("", s.folders, program)
	}
	if path == "" || program != s.flavor.server {
		return path
	}
	// A server's other files lie beside the real program, not beside a link to it.
	if path, err = filepath.EvalSymlinks(path); err != nil || isMariaDBAlias(ctx, s, path) {
		return ""
	}
	return path
}

// isMariaDBAlias spots the mysqld that MariaDB installs, which takes other flags.
func isMariaDBAlias(ctx context.Context, s source, path string) bool {
	if s.flavor.server != mysql.server {
		return false
	}
	version, _ := output(ctx, nil, path, "--version")
	return strings.Contains(version, "MariaDB")
}

// search takes the last match of a glob, which is the newest version.
func search(root string, folders []string, program string) string {
	for _, folder := range folders {
		dirs, _ := filepath.Glob(filepath.Join(root, folder))
		for _, dir := range slices.Backward(dirs) {
			if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
				return path
			}
		}
	}
	return ""
}
