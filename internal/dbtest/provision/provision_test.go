package provision

import (
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyUnnamedServersAreStarted(t *testing.T) {
	named := func(name, scheme string) []Endpoint { return []Endpoint{{name, url.URL{Scheme: scheme}}} }
	for name, c := range map[string]struct {
		options Options
		named   []Endpoint
		want    []string
	}{
		"default":         {Options{}, nil, []string{"postgres", "mariadb"}},
		"one scheme":      {Options{Scheme: "mysql"}, nil, []string{"mariadb"}},
		"any name serves": {Options{}, named("mine", "mysql"), []string{"postgres"}},
		"all, by name":    {Options{All: true}, named("mysql84", "mysql"), []string{"postgres", "mariadb", "postgres18"}},
	} {
		var got []string
		for _, n := range c.options.needs(c.named) {
			got = append(got, n.name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: starts %v, want %v", name, got, c.want)
		}
	}
}

func TestEnvironmentNamesServers(t *testing.T) {
	got, err := fromEnvironment([]string{"HOME=/", "HOUSEKEEP_TEST_EMPTY_URL=", "HOUSEKEEP_TEST_PG13_URL=postgresql://u:p@127.0.0.1:1/db"})
	if err != nil || len(got) != 1 || got[0].Name != "pg13" || got[0].URL.Scheme != "postgres" {
		t.Errorf("endpoints = %v, %v; want pg13 alone", got, err)
	}
}

func TestBadURLNamesItsVariableAndNotItsPassword(t *testing.T) {
	for _, bad := range []string{"mysql://u:hunter2@127.0.0.1:port", "oracle://u:hunter2@127.0.0.1", "u:hunter2@tcp(127.0.0.1)/"} {
		_, err := fromEnvironment([]string{"HOUSEKEEP_TEST_X_URL=" + bad})
		if err == nil || !strings.Contains(err.Error(), "HOUSEKEEP_TEST_X_URL") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: error = %v", bad, err)
		}
	}
}

func TestInterruptedInstallIsRedoneOnce(t *testing.T) {
	t.Setenv(cacheVariable, t.TempDir())
	const program = "tool.exe"
	installs := 0
	s := source{entry: "tool", folders: []string{"."}, install: func(_ context.Context, dir string) error {
		installs++
		err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, program), nil, 0o755))
		if installs == 1 {
			return context.Canceled
		}
		return err
	}}
	if _, err := s.installOnce(t.Context(), program, io.Discard); !errors.Is(err, context.Canceled) {
		t.Fatalf("first install: %v", err)
	}
	for range 2 {
		if _, err := s.installOnce(t.Context(), program, io.Discard); err != nil {
			t.Fatal(err)
		}
	}
	if installs != 2 {
		t.Errorf("installed %d times, want 2", installs)
	}
}
