package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	link     = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]+))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInID  = regexp.MustCompile(`[^\w -]`)
	testName = regexp.MustCompile("`(Test[A-Z]\\w+)`")
)

func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := read(t, "*.md", "../*.md")
	for path, text := range pages {
		if !strings.HasPrefix(path, "..") && !strings.Contains(pages[filepath.FromSlash("../README.md")], "docs/"+path) {
			t.Errorf("the README does not list %s", path)
		}
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target)[target], -1), func(h []string) bool {
				return strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}) {
				t.Errorf("%s: %s has no heading #%s", path, target, m[2])
			}
		}
	}
}

func TestNamedTestsExist(t *testing.T) {
	var code strings.Builder
	for _, text := range read(t, "../*_test.go", "../*/*_test.go", "../*/*/*_test.go") {
		code.WriteString(text)
	}
	for path, text := range read(t, "*.md", "../*.md") {
		for _, m := range testName.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code.String(), "func "+m[1]+"(") {
				t.Errorf("%s names %s, which does not exist", path, m[1])
			}
		}
	}
}
