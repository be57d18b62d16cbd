package sqlite

import (
	"regexp"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
)

// SQLite stores every definition with these words first, and then the bare name as it was written.
var heading = regexp.MustCompile("^CREATE TABLE (\"([^\"]|\"\")*\"|`([^`]|``)*`|'([^']|'')*'|\\[[^\\]]*\\]|[^\\s(]+)")

// createLike repeats the model's definition, which is its ID.
func createLike(q *portable.Q, ddl db.DDL) []string {
	return []string{"CREATE TABLE " + q.Name(ddl.Table.Name) + heading.ReplaceAllString(ddl.From.ID, "")}
}
