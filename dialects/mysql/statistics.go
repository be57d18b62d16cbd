package mysql

import (
	"context"
	"errors"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Sampled finds nothing for a user of MariaDB who may not read mysql.column_stats.
func (s *session) Sampled(ctx context.Context, t *db.Table, columns []db.Column) ([]db.Column, error) {
	found, err := s.sampled(ctx, t, columns)
	if errors.Is(err, db.ErrDenied) {
		return nil, nil
	}
	return found, err
}

func (s *session) sampled(ctx context.Context, t *db.Table, columns []db.Column) ([]db.Column, error) {
	q := s.NewQ()
	from := "information_schema.column_statistics WHERE schema_name"
	if s.mariaDB {
		from = "mysql.column_stats WHERE min_value IS NOT NULL AND db_name"
	}
	return s.Listed(ctx, q, "SELECT column_name FROM "+from+" = "+q.Arg(t.Name.Schema)+" AND table_name = "+q.Arg(t.Name.Table), columns)
}
