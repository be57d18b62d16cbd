package db

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

// Messages and the journal print names that users paste back into a policy.
func FuzzPrintedNamesReadBack(f *testing.F) {
	for _, seed := range [][2]string{{"raw", "orders"}, {"a.b", `say "hi"`}, {"Größe", "日本 *"}, {"`", "http://x"}, {" a", "b "}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, schema, table string) {
		if schema == "" || table == "" || strings.Contains(schema+table, "\x00") {
			return
		}
		name := Name{schema, table}
		p, err := ParsePattern(name.String())
		if err != nil || p.IsGlob() || p.Name(Naming{}) != name || !p.Matcher(Naming{})(name) || p.Matcher(Naming{})(Name{schema, table + "x"}) {
			t.Errorf("%s reads back as %#v, %v", name, p, err)
		}
	})
}

func FuzzParsePattern(f *testing.F) {
	for _, seed := range []string{"a.b", `"a""b".c*`, "`a`.?", `"a`, "a..b", "(*[\\", "\xc4\xcd*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePattern(text)
		if err != nil {
			return
		}
		var parts []string
		for _, id := range p.parts {
			parts = append(parts, id.String())
		}
		if again, err := ParsePattern(strings.Join(parts, ".")); err != nil || !slices.Equal(again.parts, p.parts) {
			t.Errorf("%q is %v, which reads back as %v, %v", text, p.parts, again.parts, err)
		}
		for _, c := range []Case{CaseExact, CaseIgnored, FoldLower, FoldUpper} {
			// A glob matches its own text too, since * and ? match themselves.
			if n := (Naming{Tables: c, DefaultSchema: "main"}); !p.Matcher(n)(p.Name(n)) {
				t.Errorf("%q does not match %s", text, p.Name(n))
			}
		}
	})
}

func FuzzRedact(f *testing.F) {
	for _, seed := range []string{"", "@", "a/b?c#d", "\n", "%zz", "?password=x&", "&password="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, noise string) {
		const secret = "hunter2"
		password := secret + noise + secret
		for _, text := range []string{
			"postgres://me:" + password + "@host/db", "--source=mysql://me@corp:" + password + "@host", "postgres://host/db?x=1&password=" + url.QueryEscape(password),
		} {
			if got := Redact(text); strings.Contains(got, secret) {
				t.Errorf("%q gives %q", text, got)
			}
		}
	})
}
