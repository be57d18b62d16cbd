package sqlite

import (
	"context"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Sampled finds the columns of the indexes that sqlite_stat4 has samples of.
func (s *session) Sampled(ctx context.Context, t *db.Table, columns []db.Column) ([]db.Column, error) {
	var kept bool
	if err := s.One(ctx, nil, "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'sqlite_stat4'", &kept); err != nil || !kept {
		return nil, err
	}
	q := s.NewQ()
	return s.Listed(ctx, q, "SELECT DISTINCT c.name FROM sqlite_stat4 s JOIN pragma_index_xinfo(s.idx) c WHERE s.tbl = "+q.Arg(t.Name.Table), columns)
}
