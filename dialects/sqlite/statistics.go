package sqlite

import (
	"context"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Samples finds the columns of the indexes that sqlite_stat4 has samples of.
func (s *session) Samples(ctx context.Context, names ...db.Name) (db.Samples, error) {
	var kept bool
	if err := s.One(ctx, nil, "SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'sqlite_stat4'", &kept); err != nil || !kept {
		return nil, err
	}
	return s.Session.Samples(ctx, names...)
}
