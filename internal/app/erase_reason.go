package app

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// quotings are the ways in which some engine writes a string.
var quotings = []*regexp.Regexp{
	regexp.MustCompile(`'((?:[^']|'')*)'`), regexp.MustCompile(`'((?:[^'\\]|\\.|'')*)'`),
	regexp.MustCompile(`"((?:[^"]|"")*)"`), regexp.MustCompile(`"((?:[^"\\]|\\.|"")*)"`),
	regexp.MustCompile(`(?s)\$\w*\$(.*?)\$\w*\$`),
}

var unescape = strings.NewReplacer(`''`, `'`, `""`, `"`, `\\`, `\`, `\`, ``)

// repeats reports whether text has a quoted value of a condition. In double quotes, one of names is no value.
func repeats(text string, where db.Raw, names []string) bool {
	text = strings.ToLower(text)
	for _, quoting := range quotings {
		for _, m := range quoting.FindAllStringSubmatch(string(where), -1) {
			if m[0][0] == '"' && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, m[1]) }) {
				continue
			}
			value := strings.ToLower(strings.Trim(m[1], "%"))
			if telling(value) && (strings.Contains(text, value) || strings.Contains(text, unescape.Replace(value))) {
				return true
			}
		}
	}
	return false
}

// telling is false of text that is short enough to be an ordinary word or number.
func telling(value string) bool {
	return len(value) >= 5 || len(value) >= 3 && strings.ContainsFunc(value, unicode.IsPunct) && strings.ContainsFunc(value, unicode.IsLetter)
}
