package db

import (
	"regexp"
	"slices"
	"strings"
)

// rawToken matches a string, a comment, a quoted name or a word.
var rawToken = regexp.MustCompile(`(?s)'[^']*'|--[^\n]*|/\*.*?\*/|(?:"[^"]*")+|` + "(?:`[^`]*`)+" + `|[\pL\pN_$]+`)

// Reads reports whether a condition names a column. It goes by the text alone, so a function of that name counts too.
func (sql Raw) Reads(column string) bool {
	return slices.ContainsFunc(rawToken.FindAllString(string(sql), -1), func(token string) bool {
		switch quote := token[:1]; quote {
		case `"`, "`":
			token = strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
		case "'", "-", "/":
			return false
		}
		return strings.EqualFold(token, column)
	})
}

// HasSubquery reports whether a condition looks at other rows than the one that it tests.
func (sql Raw) HasSubquery() bool {
	return slices.ContainsFunc(rawToken.FindAllString(string(sql), -1), func(token string) bool { return strings.EqualFold(token, "select") })
}
