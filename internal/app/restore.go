package app

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/jobs/restore"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// RestoreRequest is the command restore. It needs a table, a run, or both.
type RestoreRequest struct {
	Table db.Pattern
	restore.Request
}

// Restore puts moved rows back.
func (a *App) Restore(ctx context.Context, o Options, req RestoreRequest) (*result.Result, error) {
	o.override(&req.Rule)
	s := &restoring{RestoreRequest: req, copies: map[db.Name][]ledger.Copy{}}
	return a.execute(ctx, o, command{"restore", s.check, s.work})
}

type restoring struct {
	RestoreRequest
	copies map[db.Name][]ledger.Copy
}

func (s *restoring) check(ctx context.Context, r *run) error {
	switch {
	case s.Table.IsZero() && s.Run == "":
		return Invalidf(`name a table, a run (--run ID) or both; "housekeep audit runs" lists the runs`)
	case s.Table.IsZero() && s.Where != "":
		return Invalidf("--where is a condition on one table; name the table too")
	}
	copies, err := r.warehouse.Copies(ctx, s.Table)
	if err != nil {
		return err
	}
	var moved map[string]bool
	if s.Run != "" {
		if moved, err = s.movedByRun(ctx, r.warehouse); err != nil {
			return err
		}
	}
	for _, c := range copies {
		if s.Run == "" || moved[c.Of.String()] {
			s.copies[c.Of] = append(s.copies[c.Of], c)
		}
	}
	if len(s.copies) == 0 {
		return Invalidf(`run %s moved no such rows; "housekeep audit show %[1]s" tells what it did`, s.Run)
	}
	return nil
}

func (s *restoring) movedByRun(ctx context.Context, w *Warehouse) (map[string]bool, error) {
	found, err := w.Ledger.FindRun(ctx, w, s.Run)
	if err != nil {
		return nil, err
	}
	s.Run = found.ID
	entries, err := w.Ledger.Steps(ctx, w, s.Run)
	moved := map[string]bool{}
	for _, e := range entries {
		if step := e.Step; step.Job != result.JobRestore && step.Status != result.StepPlanned && step.CopyTable != "" && step.Rows > 0 {
			moved[step.Table] = true
		}
	}
	return moved, err
}

// work expires the copies first, so that no expired value comes back.
func (s *restoring) work(ctx context.Context, r *run) error {
	if err := r.expireCopies(ctx, func(name db.Name) bool { return s.copies[name] != nil }); err != nil {
		return err
	}
	if result.Outcome(r.exec.Steps()) != result.OK {
		return nil
	}
	var units []job.Unit
	s.Tables = slices.SortedFunc(maps.Keys(s.copies), db.Name.Compare)
	for _, name := range s.Tables {
		units = append(units, restore.Unit(s.copies[name], s.Request))
	}
	return r.do(ctx, units, job.ParentsFirst)
}

// Copies lists the audit copies of the tables that a pattern matches, or of all for a zero one.
func (w *Warehouse) Copies(ctx context.Context, of db.Pattern) ([]ledger.Copy, error) {
	all, err := w.Ledger.Copies(ctx, w, db.Name{})
	if err != nil || of.IsZero() {
		return all, err
	}
	var found []ledger.Copy
	var names []db.Name
	matches := of.Matcher(w.Naming())
	for _, c := range all {
		if names = append(names, c.Of); matches(c.Of) {
			found = append(found, c)
		}
	}
	switch {
	case found != nil:
		return found, nil
	case names == nil:
		return nil, fmt.Errorf("%s holds no moved rows, of %s or of any other table", w.Ledger.Schema, of)
	}
	return nil, fmt.Errorf("%s holds no rows of %s; %s", w.Ledger.Schema, of, words.Suggest(of.String(), db.Strings(names), "it has those of"))
}
