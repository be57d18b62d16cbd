package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// tag is the column in which orphans are marked.
type tag struct {
	on, off db.Field
	// set holds for tagged rows.
	set db.Pred
	// earlier counts the orphans that were tagged before this run.
	earlier int64
}

func (r *reconciler) findTag(t *db.Table) (*tag, error) {
	columns, err := t.Lookup(r.v.DB.Naming(), *r.rule.TagColumn)
	if err != nil {
		return nil, r.rule.At.Errorf("tag_column: %v", err)
	}
	c := columns[0]
	g := &tag{on: db.Field{Column: c}, off: db.Field{Column: c}}
	switch {
	case c.Generated || slices.Contains(db.Names(r.key), c.Name):
	case c.Class == db.Bool || c.Class.IsNumber():
		g.on.Replacement, g.off.Replacement = new("1"), new("0")
		g.set = db.Holds{Field: g.off}
		return g, nil
	case c.Nullable && (c.Class.IsTime() || c.Class == db.Text):
		g.on.Replacement = new(c.Literal(r.v.Started.Truncate(time.Second).In(r.v.Now.Location())))
		g.set = db.Holds{Field: g.off}
		return g, nil
	}
	return nil, r.rule.At.Errorf("tag_column %s (%s) cannot mark orphans; use a boolean, or a timestamp that takes NULL, outside the key", c.Name, c.Type)
}

// fresh is the rows in scope that are not yet tagged.
func (r *reconciler) fresh() db.Rows {
	if r.tag == nil {
		return r.rows
	}
	return r.rows.And(db.Not{Pred: r.tag.set})
}

func (r *reconciler) retag(ctx context.Context, f findings) error {
	r.step.Columns = []string{r.tag.on.Column.Name}
	record, err := r.adoptColumn(ctx, f)
	if err != nil {
		return err
	}
	task := job.Task{Step: job.Kept(*r.step, "%s", r.step.Reason)}
	if f.orphans.rows > 0 {
		task = r.assign(*r.step, r.fresh(), r.tag.on, f.orphans, false)
	}
	task.Record = record
	if err := r.v.Submit(ctx, task); err != nil || f.returned.rows == 0 {
		return err
	}
	step := r.v.Step(result.ActionClearTags)
	step.Columns, step.Rows = r.step.Columns, f.returned.rows
	step.Reason = r.src.Name + " again has the key of " + words.Count(step.Rows, "tagged row")
	return r.v.Submit(ctx, r.assign(step, r.rows.And(r.tag.set), r.tag.off, f.returned, true))
}

// adoptColumn guards the first use of a column. Were it the wrong one, clearing it would lose values that have no copy.
func (r *reconciler) adoptColumn(ctx context.Context, f findings) (func(context.Context, job.Write) error, error) {
	column := r.tag.on.Column.Name
	scope := ledger.Scope("tag_column", r.step.Table, column)
	if used, err := r.v.Ledger.LastDone(ctx, r.v.DB, scope); err != nil || !used.IsZero() {
		return nil, err
	}
	if n := f.returned.rows; !usual(n, r.count.Rows) {
		if !r.allowed(n) {
			return nil, job.Refuse(result.GuardMaxOrphans, "%s is already set in %s that %s has, and would be cleared there with no copy; check that it is the column for tags",
				column, words.Count(n, "row"), r.src.Name).Unless("--max-orphans %d", max(n, f.orphans.rows))
		}
		job.Accept(r.step, result.GuardMaxOrphans)
	}
	return job.Once(func(ctx context.Context, tx db.Tx) error { return r.v.Ledger.Done(ctx, tx, scope, r.v.Started) }), nil
}

func (r *reconciler) assign(step result.Step, rows db.Rows, value db.Field, s selection, trusted bool) job.Task {
	task := job.Task{Step: step, Rows: []job.RowOp{job.Walking(r.v, db.Change{Verb: db.Update, Rows: rows, Set: []db.Assign{{Field: value}}})}}
	r.limit(&task, rows, s, trusted)
	return task
}
