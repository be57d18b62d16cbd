package sqlite

import (
	"context"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Walk takes a table in one batch if it has neither a rowid nor a key to page by, since SQLite has no DELETE with a LIMIT.
func (s *session) Walk(ctx context.Context, rows db.Rows) (db.Walker, error) {
	if rows.Table.RowID == nil && rows.Table.Identity() == nil {
		return new(db.Whole), nil
	}
	return s.Session.Walk(ctx, rows)
}
