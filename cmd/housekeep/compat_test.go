package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/housekeep-sql/housekeep/internal/compat"
	"github.com/housekeep-sql/housekeep/result"
)

// usage lists what a script could rely on: that a value is taken, that it may be left out or repeated, its default and its choices.
func usage(name string, v *kong.Value) []string {
	lines := []string{name}
	for fact, holds := range map[string]bool{
		"is optional": !v.Required, "takes no value": v.IsBool(), "takes a value": !v.IsBool(), "defaults to " + v.Default: v.HasDefault,
		"may be repeated": v.IsSlice(),
	} {
		if holds {
			lines = append(lines, name+" "+fact)
		}
	}
	for _, choice := range choices(v) {
		lines = append(lines, name+" takes "+choice)
	}
	return lines
}

func TestCompatCommands(t *testing.T) {
	var lines []string
	model := newGrammar().Model
	for _, node := range append(model.Leaves(true), model.Node) {
		command := strings.TrimSpace("housekeep " + path(node))
		lines = append(lines, command)
		for i, argument := range node.Positional {
			lines = append(lines, usage(fmt.Sprintf("%s argument %d", command, i+1), argument)...)
		}
		for _, f := range slices.Concat(node.AllFlags(true)...) {
			if node != model.Node && slices.Contains(model.Flags, f) {
				continue
			}
			lines = append(lines, usage(command+" --"+f.Name, f.Value)...)
			if f.Short != 0 {
				lines = append(lines, fmt.Sprintf("%s --%s is also -%c", command, f.Name, f.Short))
			}
			for _, variable := range f.Envs {
				lines = append(lines, fmt.Sprintf("%s --%s is also $%s", command, f.Name, variable))
			}
		}
	}
	for _, status := range []result.Status{result.OK, result.Failed, result.Invalid, result.Refused, result.Due, result.Busy} {
		lines = append(lines, fmt.Sprintf("status %s exits %d", status, exitCode(status)))
	}
	compat.Keep(t, "commands.txt", lines)
}

// housekeep runs a command in the working folder, and requires that it exits 0.
func housekeep(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	if code := run(t.Context(), args, &out, &out); code != 0 {
		t.Fatalf("housekeep %s: exit %d\n%s", strings.Join(args, " "), code, out.String())
	}
	return out.String()
}

func TestCompatMetrics(t *testing.T) {
	dir, _ := schedule(t, "housekeep apply -c /etc/housekeep/housekeep.yaml --metrics-file /etc/housekeep/m.prom")
	var lines []string
	for _, series := range matches(`(?m)^(housekeep_.*\})`, readFile(t, dir, "m.prom")) {
		name, _, _ := strings.Cut(series, "{")
		lines = append(lines, name+" "+strings.Join(matches(`(\w+)="`, series), " "))
	}
	compat.Keep(t, "metrics.txt", lines)
}
