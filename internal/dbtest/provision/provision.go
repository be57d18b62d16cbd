// Package provision finds, installs, starts and stops throwaway database servers.
package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
)

// Options says which servers a run needs.
type Options struct {
	// Scheme limits the run to "postgres" or "mysql" servers. Empty means both.
	Scheme string
	// All asks for PostgreSQL, MariaDB, PostgreSQL 18 and MySQL 8.4, not one per scheme.
	All bool
	// Durable keeps the servers' default durability and gives each 1 GB of buffers.
	Durable bool
	// Log receives notices of installs, from several goroutines.
	Log io.Writer
}

// Set is the servers of one run: those that the environment names, and those started for it.
type Set struct {
	Endpoints []Endpoint
	stops     []func()
}

// Start returns the servers that the environment names and starts those still needed.
// The context bounds only the start; the servers run until Stop.
func Start(ctx context.Context, o Options) (*Set, error) {
	named, err := fromEnvironment(os.Environ())
	if err != nil {
		return nil, err
	}
	named = slices.DeleteFunc(named, func(e Endpoint) bool { return !o.wants(e.URL.Scheme) })

	set := &Set{Endpoints: named}
	var (
		wg   sync.WaitGroup
		mu   sync.Mutex
		errs []error
	)
	for _, n := range o.needs(named) {
		wg.Go(func() {
			endpoint, stop, err := n.start(ctx, o)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, fmt.Errorf("start %s: %w", n.name, err))
				return
			}
			set.Endpoints = append(set.Endpoints, endpoint)
			set.stops = append(set.stops, stop)
		})
	}
	wg.Wait()
	if len(errs) > 0 {
		set.Stop()
		return nil, errors.Join(errs...)
	}
	sortByName(set.Endpoints)
	return set, nil
}

// Stop stops the servers that Start started and deletes their data.
func (s *Set) Stop() {
	var wg sync.WaitGroup
	for _, stop := range s.stops {
		wg.Go(stop)
	}
	wg.Wait()
	s.stops = nil
}

func (o Options) wants(scheme string) bool { return o.Scheme == "" || o.Scheme == scheme }

// need is one server to start, and the ways to get it.
type need struct {
	name    string
	flavor  flavor   // what the compose service runs
	sources []source // in order of preference
	compose bool     // whether docker-compose.test.yml has a service of this name
}

func (o Options) needs(named []Endpoint) []need {
	needs := []need{
		{"postgres", postgres, []source{systemPostgres, debianPostgres, condaPostgres}, true},
		{"mariadb", mariadb, []source{systemMariaDB, debianMariaDB}, true},
	}
	if o.All {
		needs = append(needs,
			need{"postgres18", postgres, []source{condaPostgres}, false},
			need{"mysql84", mysql, []source{condaMySQL}, false})
	} else {
		// Any server of the family will do, and conda-forge has no MariaDB server.
		needs[1].sources = []source{systemMariaDB, systemMySQL, debianMariaDB, condaMySQL}
	}
	return slices.DeleteFunc(needs, func(n need) bool {
		return !o.wants(n.flavor.scheme) || slices.ContainsFunc(named, func(e Endpoint) bool {
			return e.Name == n.name || !o.All && e.URL.Scheme == n.flavor.scheme
		})
	})
}

// start prefers installed programs, then Docker, then an install into the cache.
func (n need) start(ctx context.Context, o Options) (Endpoint, func(), error) {
	server := func(s source) string { return s.flavor.server }
	found, path := findInstalled(ctx, n.sources, server)
	if path == "" && n.compose {
		if c, ok := findCompose(ctx); ok {
			return c.start(ctx, n, o)
		}
	}
	if path == "" {
		var err error
		if found, path, err = installAny(ctx, n.sources, server, o.Log); err != nil {
			return Endpoint{}, nil, fmt.Errorf("%w\nor name a running server in %s", err, Endpoint{Name: n.name}.Variable())
		}
	}
	name := n.name
	if found.flavor.server != n.flavor.server {
		name = found.standIn
	}
	u, stop, err := startLocal(ctx, found.flavor, path, o.Durable)
	return Endpoint{Name: name, URL: u}, stop, err
}

// Program returns the path of "psql" or "mariadb", installed into the cache if need be.
// Where MariaDB cannot be had, MySQL's client stands in for its own.
func Program(ctx context.Context, name string, log io.Writer) (string, error) {
	var sources []source
	switch name {
	case "psql":
		sources = []source{systemPostgres, debianPostgres, condaPostgres}
	case "mariadb":
		sources = []source{systemMariaDB, systemMySQL, debianMariaDB, condaMySQLClient}
	default:
		return "", fmt.Errorf("unknown program %q: want psql or mariadb", name)
	}
	program := func(s source) string { return s.flavor.client }
	if _, path := findInstalled(ctx, sources, program); path != "" {
		return path, nil
	}
	_, path, err := installAny(ctx, sources, program, log)
	return path, err
}
