package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/housekeep-sql/housekeep/internal/archive"
	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/jobs/erase"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// Erase removes rows from a table's audit copies, quarantined selves, shadows and archives. It leaves the table itself alone.
func (a *App) Erase(ctx context.Context, o Options, table db.Pattern, where db.Raw, reason string) (*result.Result, error) {
	e := &erasing{table: table, Request: erase.Request{Where: where, Reason: reason}}
	o.override(&e.Rule)
	return a.execute(ctx, o, command{name: "audit erase", check: e.check, work: e.work})
}

type erasing struct {
	erase.Request
	table db.Pattern
	name  db.Name
	// generated are the columns of that kind which the condition reads.
	generated []string
}

func (e *erasing) check(ctx context.Context, r *run) (err error) {
	if err := checkReason(e.Reason); err != nil {
		return err
	}
	w := r.warehouse
	if e.name, err = w.Subject(ctx, e.table); err != nil {
		return err
	}
	// Without the columns, the guard is only stricter.
	columns, _ := w.Columns(ctx, e.name)
	if columns == nil {
		if kept, _, _ := w.Ledger.Remains(ctx, w, e.name); kept != nil {
			columns = kept.Columns
		}
	}
	for _, c := range columns {
		if c.Generated && e.Where.Reads(c.Name) {
			e.generated = append(e.generated, c.Name)
		}
	}
	if repeats(e.Reason+"\n"+r.Note, e.Where, append(db.Names(columns), e.name.Table)) {
		return Invalidf("--reason or --note repeats a value of --where, and would keep it in the journal; give the request's number instead")
	}
	return e.checkWhere(ctx, w)
}

// shadows are where the table's loads may have left rows. They need not exist.
func (e *erasing) shadows(w *Warehouse) (shadows []ledger.Holding) {
	for _, name := range w.Naming().Shadows(e.name) {
		shadows = append(shadows, ledger.Holding{Name: name, Of: e.name})
	}
	return shadows
}

// checkWhere shows the engine's own complaint if the condition works nowhere. Nothing is journalled yet.
func (e *erasing) checkWhere(ctx context.Context, w *Warehouse) error {
	holdings, err := w.Ledger.Holdings(ctx, w)
	if err != nil {
		return err
	}
	var complaint error
	for _, h := range append(holdings, e.shadows(w)...) {
		if h.Of != e.name {
			continue
		}
		if t, err := w.Holding(ctx, h); err != nil {
			return err
		} else if t == nil {
			continue
		} else if complaint = w.Check(ctx, t, e.Where); complaint == nil || errors.Is(complaint, db.ErrLocked) {
			return complaint
		}
	}
	files, err := w.Ledger.Archives(ctx, w, e.name)
	for i := len(files) - 1; i >= 0; i-- {
		if _, complaint = archive.Sift(ctx, w, e.name, db.Given{Columns: files[i].Table().Columns}, e.Where); complaint == nil {
			break
		}
	}
	if complaint != nil {
		return Invalidf("--where must be one SQL condition on %s: %v", e.name, complaint)
	}
	return err
}

func (e *erasing) work(ctx context.Context, r *run) error {
	reader, err := r.exec.Reader(ctx)
	if err != nil {
		return err
	}
	holdings, err := r.warehouse.Ledger.Holdings(ctx, reader)
	if err != nil {
		return err
	}
	keys, err := r.warehouse.Ledger.KeyHoldings(ctx, reader)
	if err != nil {
		return err
	}
	var units []job.Unit
	for _, h := range append(holdings, keys...) {
		if h.Of == e.name {
			units = append(units, e.Unit(h))
		}
	}
	for _, column := range e.generated {
		r.exec.Warn(fmt.Sprintf("the condition reads the generated column %s, which a copy loses when another column expires or is redacted; erase by the columns that it is computed from too", column))
	}
	for _, h := range e.shadows(r.warehouse) {
		units = append(units, e.Unit(h), e.ArchiveUnit(h.Name))
	}
	if err := r.do(ctx, append(units, e.ArchiveUnit(e.name)), job.ChildrenFirst); err != nil {
		return err
	}
	if len(r.exec.Steps()) == 0 {
		r.exec.Warn("housekeep keeps no copy or archive of " + e.name.String())
	}
	if reader, err = r.exec.Reader(ctx); err != nil {
		return err
	}
	// This is a courtesy, so a table that is gone or closed to this user is no failure.
	if t, err := r.shared.Tables.Get(ctx, reader, e.name); err == nil && reader.Check(ctx, t, e.Where) == nil {
		if n, _ := reader.Count(ctx, db.Rows{Table: t, Where: e.Where}); n > 0 {
			warning := fmt.Sprintf("%s itself has %s, which erase leaves alone", e.name, words.Count(n, "such row"))
			if len(r.shared.Moving(e.name)) > 0 {
				warning += "; a row that reconcile moves later is copied, so erase again once the source has deleted them"
			}
			r.exec.Warn(warning)
		}
	}
	return nil
}
