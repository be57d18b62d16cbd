package sqlite

import (
	"context"
	"regexp"
	"strings"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
)

// quoted matches strings, comments and names in any kind of quotes.
var quoted = regexp.MustCompile(`(?s)'[^']*'|--[^\n]*|/\*.*?\*/|\[[^\]]*\]|` + "`[^`]*`" + `|(?:"[^"]*")+`)

// Check asks about the names in backticks. SQLite takes a mistyped name in
// double quotes for a string, and the condition could then hold for every row.
func (s *session) Check(ctx context.Context, t *db.Table, where db.Raw) error {
	return s.Session.Check(ctx, t, db.Raw(quoted.ReplaceAllStringFunc(string(where), func(token string) string {
		if token[0] != '"' {
			return token
		}
		return "`" + strings.ReplaceAll(portable.Unquote(token), "`", "``") + "`"
	})))
}
