//go:build !nosnowflake

package snowflake

import (
	"context"
	"iter"
	"strings"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/words"
)

// policiesOn names the masking and row access policies that the role can see on a table. None proves nothing.
func (s *session) policiesOn(ctx context.Context, t *db.Table) ([]string, error) {
	found, asked := s.policies[t.Name]
	if asked {
		return found, nil
	}
	domain := "TABLE"
	if t.Kind == db.KindView {
		domain = "VIEW"
	}
	statement := "SELECT DISTINCT POLICY_KIND, POLICY_NAME FROM TABLE(INFORMATION_SCHEMA.POLICY_REFERENCES(REF_ENTITY_NAME => " + s.qualified(t.Name) +
		", REF_ENTITY_DOMAIN => '" + domain + "')) WHERE POLICY_KIND IN ('MASKING_POLICY', 'ROW_ACCESS_POLICY') ORDER BY 1, 2"
	err := s.Each(ctx, nil, statement, func(row db.Scanner) error {
		var kind, name string
		err := row.Scan(&kind, &name)
		found = append(found, strings.ToLower(strings.ReplaceAll(kind, "_", " "))+" "+name)
		return err
	})
	if err != nil && !refused(err) {
		return nil, err
	}
	s.policies[t.Name] = found
	return found, nil
}

// vet fails if a policy may hide or mask rows of the table, or of one that their condition looks at.
// Live rows could then pass for orphans, and a copy would store masked values.
func (s *session) vet(ctx context.Context, rows db.Rows) error {
	if s.Settings.AllowHidden {
		return nil
	}
	found, err := s.policiesOn(ctx, rows.Table)
	if found != nil {
		return &db.Error{Kind: db.ErrHiddenRows, Message: rows.Table.Name.String() + " has the " + words.Some(found) + ", so this role may not see all of its data",
			Cure: "use a role that sees every row and value, and say so"}
	}
	db.Visit(rows.Where, func(p db.Pred) {
		if related, ok := p.(db.Related); ok && err == nil {
			err = s.vet(ctx, related.Rows)
		}
	})
	return err
}

func (s *session) Exists(ctx context.Context, rows db.Rows) (bool, error) {
	if err := s.vet(ctx, rows); err != nil {
		return false, err
	}
	return s.Session.Exists(ctx, rows)
}

func (s *session) Count(ctx context.Context, rows db.Rows) (n int64, err error) {
	if err := s.vet(ctx, rows); err != nil {
		return 0, err
	}
	q := s.NewQ()
	err = s.One(ctx, q, "SELECT COUNT(*) FROM "+q.Target(rows.Table)+q.Where(rows), &n)
	return n, err
}

func (s *session) Overflow(ctx context.Context, rows db.Rows, order []db.Column, budget db.Budget) (db.Key, error) {
	if err := s.vet(ctx, rows); err != nil {
		return nil, err
	}
	return s.Session.Overflow(ctx, rows, order, budget)
}

func (s *session) Least(ctx context.Context, rows db.Rows, column db.Column) (db.Value, error) {
	if err := s.vet(ctx, rows); err != nil {
		return nil, err
	}
	return s.Session.Least(ctx, rows, column)
}

func (s *session) Scan(ctx context.Context, rows db.Rows, columns []db.Column) iter.Seq2[db.Block, error] {
	return portable.Blocks(func(emit func(db.Block) error) error {
		if err := s.vet(ctx, rows); err != nil {
			return err
		}
		return s.Stream(ctx, rows, columns, emit)
	})
}
