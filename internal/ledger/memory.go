package ledger

import (
	"context"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Sighting says that a table has looked the same since a moment.
type Sighting struct {
	Mark  string
	Since time.Time
}

func byTable(name db.Name) []field { return []field{{"table_name", name.String()}} }

// Sighting is zero for a table that has not been seen.
func (l *Ledger) Sighting(ctx context.Context, r db.Querier, name db.Name) (Sighting, error) {
	return first(ctx, l, r, db.Q("SELECT mark, since FROM ? WHERE table_name = ?", l.Table("sightings"), name.String()), func(row db.Scanner, s *Sighting) error {
		var since db.Time
		err := row.Scan(&s.Mark, &since)
		s.Since = since.Time
		return err
	})
}

// Sight records a sighting, or with a zero one forgets the last.
func (l *Ledger) Sight(ctx context.Context, tx db.Tx, name db.Name, s Sighting) error {
	if s.Mark == "" {
		_, err := tx.Exec(ctx, db.Q("DELETE FROM ? WHERE table_name = ?", l.Table("sightings"), name.String()))
		return err
	}
	return l.upsert(ctx, tx, "sightings", byTable(name), field{"mark", s.Mark}, field{"since", s.Since})
}

// LastDone is when a rule was last completed, or zero.
func (l *Ledger) LastDone(ctx context.Context, r db.Querier, scope string) (time.Time, error) {
	t, err := first(ctx, l, r, db.Q("SELECT done_at FROM ? WHERE scope = ?", l.Table("rule_runs"), scope), single[db.Time])
	return t.Time, err
}

// Done records that a rule was completed.
func (l *Ledger) Done(ctx context.Context, tx db.Tx, scope string, at time.Time) error {
	return l.upsert(ctx, tx, "rule_runs", []field{{"scope", scope}}, field{"done_at", at})
}

// Retention is what was last enforced on a table. It is kept so that a shorter
// keep can be noticed, and so that copies expire in runs that have no policy.
type Retention struct {
	Keep string
	// Caps describes max_rows, max_size and compact.
	Caps   string
	Expiry Expiry
}

// Expiry is how a table's columns expire.
type Expiry struct {
	DateColumn string        `json:"date_column,omitempty"`
	DateFormat db.DateFormat `json:"date_format,omitempty"`
	Zone       string        `json:"timezone,omitempty"`
	Where      db.Raw        `json:"where,omitempty"`
	Fields     []FieldExpiry `json:"fields,omitempty"`
	// FormerDates are the date columns of earlier rules, newest first.
	FormerDates []Dating `json:"former_dates,omitempty"`
}

// FieldExpiry is the lifetime of a column, or of a path inside it.
type FieldExpiry struct {
	Column string   `json:"column"`
	Path   []string `json:"path,omitempty"`
	Keep   string   `json:"keep"`
	Set    *string  `json:"set,omitempty"`
	// CopiesOnly marks a column that the rule does not name: an earlier name, one that has left the rule, or a generated column.
	CopiesOnly bool `json:"copies_only,omitempty"`
	// Now, on an earlier name, is the column's present one.
	Now string `json:"now,omitempty"`
	// Traced is set when the policy gives the column's earlier names.
	Traced bool `json:"traced,omitempty"`
}

// Same reports whether recording one in place of the other would change nothing.
func (r Retention) Same(other Retention) bool { return encode(r) == encode(other) }

// Retention is zero for a table that has had no rule.
func (l *Ledger) Retention(ctx context.Context, r db.Querier, name db.Name) (Retention, error) {
	known, err := first(ctx, l, r, db.Q("SELECT keep, caps, expiry FROM ? WHERE table_name = ?", l.Table("retention_rules"), name.String()),
		func(row db.Scanner, rule *Retention) error {
			return row.Scan(&rule.Keep, &rule.Caps, decode(&rule.Expiry))
		})
	if e, ok := l.supposed.Load(name); ok {
		known.Expiry, _ = e.(Expiry)
	}
	return known, err
}

// Remember records a table's rule, and shows it beside the table's copies.
func (l *Ledger) Remember(ctx context.Context, tx db.Tx, name db.Name, r Retention, now time.Time) error {
	if _, err := l.update(ctx, tx, "copies", byTable(name), r.Expiry.fields()...); err != nil {
		return err
	}
	return l.upsert(ctx, tx, "retention_rules", byTable(name), field{"keep", r.Keep}, field{"caps", r.Caps}, field{"expiry", encode(r.Expiry)}, field{"updated_at", now})
}

func (e Expiry) fields() []field {
	return []field{{"date_column", e.DateColumn}, {"column_expiries", encode(append([]FieldExpiry{}, e.Fields...))}}
}
