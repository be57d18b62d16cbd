package portable

import (
	"context"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Least implements db.Reader.
func (s *Session) Least(ctx context.Context, rows db.Rows, column db.Column) (db.Value, error) {
	q := s.NewQ()
	key, err := s.key(ctx, q, "SELECT "+s.e.Read("MIN("+q.Ref(rows.Table, column)+")", column)+" FROM "+q.Target(rows.Table)+q.Where(rows), []db.Column{column})
	if key == nil {
		return nil, err
	}
	return key.Values()[0], err
}

// Sampled implements db.Reader, for engines that keep no values among their statistics.
func (s *Session) Sampled(context.Context, *db.Table, []db.Column) ([]db.Column, error) {
	return nil, nil
}

// Listed picks the columns whose names a query returns.
func (s *Session) Listed(ctx context.Context, q *Q, text string, columns []db.Column) ([]db.Column, error) {
	listed := map[string]bool{}
	err := s.Each(ctx, q, text, func(row db.Scanner) error {
		var name db.String
		err := row.Scan(&name)
		listed[string(name)] = true
		return err
	})
	if len(listed) == 0 {
		return nil, err
	}
	return orNil(slices.DeleteFunc(slices.Clone(columns), func(c db.Column) bool { return !listed[c.Name] })), err
}

func orNil(columns []db.Column) []db.Column { return append([]db.Column(nil), columns...) }
