package main

import (
	"strings"
	"testing"
)

func TestOneCaseLeavesOtherFiguresInThePage(t *testing.T) {
	all := []benchCase{{name: "a/one"}, {name: "a/two"}, {name: "b/one"}}
	row := func(c benchCase, text string) []string { return []string{rowPrefix(c.name) + text + " |"} }
	page := "# Performance\n"
	for _, c := range all {
		page = withRows(page, all, c, row(c, "old"), "machine")
	}
	page += "\nClosing words.\n"

	got := withRows(page, all, all[0], row(all[0], "new"), "machine")
	if want := strings.Replace(page, "old", "new", 1); got != want || strings.Count(got, "old") != 2 {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
