package audit

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/app"
	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/ledger"
)

// Query picks moved rows.
type Query struct {
	// Table is the one that the rows were moved out of.
	Table string
	// Where, if set, is a SQL condition on them.
	Where string
	// Run, if set, picks what one run moved.
	Run string
}

// Row is a moved row: its table's columns, then housekeep's, whose names start with _hk_.
type Row struct {
	// CopyTable is where the row is now.
	CopyTable string   `json:"copy_table"`
	Columns   []string `json:"columns"`
	// Values are in the engine's text form. NULL is nil.
	Values []*string `json:"values"`
}

var errEnough = errors.New("no more rows are wanted")

// Rows reads moved rows from each of a table's copies in turn. An error ends the sequence.
func (t *Trail) Rows(ctx context.Context, q Query) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		stopped := false
		err := t.rows(ctx, q, func(row Row) error {
			if stopped = !yield(row, nil); stopped {
				return errEnough
			}
			return nil
		})
		if err != nil && !stopped {
			yield(Row{}, err)
		}
	}
}

func (t *Trail) rows(ctx context.Context, q Query, each func(Row) error) error {
	pattern, err := db.ParsePattern(q.Table)
	if err != nil {
		return app.Invalidf("%v", err)
	}
	copies, err := t.w.Copies(ctx, pattern)
	if err != nil {
		return err
	}
	var scope db.And
	if q.Run != "" {
		run, err := t.w.Ledger.FindRun(ctx, t.w, q.Run)
		if err != nil {
			return err
		}
		scope = append(scope, db.Is(ledger.RunID, db.Equal, run.ID))
	}
	for _, c := range copies {
		tables, err := t.w.Describe(ctx, c.Name)
		if err != nil {
			return err
		}
		table := tables[c.Name]
		if table == nil {
			continue
		}
		table.Alias = c.Of.Table
		rows := db.Rows{Table: table}.And(scope)
		if q.Where != "" {
			if err := t.w.Check(ctx, table, db.Raw(q.Where)); err != nil {
				return app.Invalidf("--where: %v", err)
			}
			rows = rows.And(db.Raw(q.Where))
		}
		row := Row{CopyTable: c.Name.String(), Columns: db.Names(table.Columns)}
		if err := t.w.Select(ctx, rows, table.Columns, 0, func(values []*string) error {
			row.Values = slices.Clone(values)
			return each(row)
		}); err != nil {
			return err
		}
	}
	return nil
}
