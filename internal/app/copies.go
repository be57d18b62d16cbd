package app

import (
	"context"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/jobs/retention"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/policy"
	"github.com/housekeep-sql/housekeep/result"
)

// KeptTables lists the tables that housekeep keeps rows of, whether or not they still exist.
func (w *Warehouse) KeptTables(ctx context.Context) ([]db.Name, error) {
	return w.Ledger.KeptTables(ctx, w)
}

// Holding describes an audit copy or a quarantined table. It is nil if that does not exist.
func (w *Warehouse) Holding(ctx context.Context, h ledger.Holding) (*db.Table, error) {
	tables, err := w.Describe(ctx, h.Name)
	if t := tables[h.Name]; t != nil {
		h.Adopt(t)
	}
	return tables[h.Name], err
}

// Subject finds the one table that an auditor names. It may be gone, as long as housekeep keeps rows of it.
func (w *Warehouse) Subject(ctx context.Context, table db.Pattern) (db.Name, error) {
	if table.IsGlob() {
		return db.Name{}, Invalidf("%s is a glob; name one table", table)
	}
	kept, err := w.KeptTables(ctx)
	if err != nil {
		return db.Name{}, err
	}
	if i := slices.IndexFunc(kept, table.Matcher(w.Naming())); i >= 0 {
		return kept[i], nil
	}
	return w.ordinary(table)
}

// ordinary finds a table of the user's. A missing one is a failure, as in every command, and another kind of relation is bad usage.
func (w *Warehouse) ordinary(table db.Pattern) (db.Name, error) {
	if _, err := w.Catalog.Find(table); err != nil {
		return db.Name{}, err
	}
	name, err := w.Catalog.Changeable(table)
	if err != nil {
		return name, Invalidf("%v", err)
	}
	return name, nil
}

func (r *run) holdings(ctx context.Context, of func(db.Name) bool) ([]ledger.Holding, error) {
	reader, err := r.exec.Reader(ctx)
	if err != nil {
		return nil, err
	}
	all, err := r.warehouse.Ledger.Holdings(ctx, reader)
	return slices.DeleteFunc(all, func(h ledger.Holding) bool { return !of(h.Of) }), err
}

// copyUnits carry column expiry to where some tables' values have gone: their
// copies, their quarantined selves, and the statistics of rows that have left them.
func (r *run) copyUnits(ctx context.Context, of func(db.Name) bool) (units []job.Unit, err error) {
	if err := r.learnExpiry(ctx, of); err != nil {
		return nil, err
	}
	holdings, err := r.holdings(ctx, of)
	for _, h := range holdings {
		units = append(units, retention.CopyUnit(h))
	}
	for _, name := range r.thinned() {
		units = append(units, retention.ForgetUnit(name))
	}
	return units, err
}

// learnExpiry has the audit schema remember the policy's column expiry, for tables whose own rule this run has not reached.
func (r *run) learnExpiry(ctx context.Context, of func(db.Name) bool) error {
	rules, err := r.Policy.Resolve(r.warehouse.Catalog)
	if err != nil {
		return err
	}
	reader, err := r.exec.Reader(ctx)
	if err != nil {
		return err
	}
	kept, err := r.warehouse.Ledger.KeptTables(ctx, reader)
	if err != nil {
		return err
	}
	departed, err := r.Policy.Departed(r.warehouse.Catalog, slices.DeleteFunc(kept, func(name db.Name) bool { return !of(name) }))
	if err != nil {
		return err
	}
	reached := map[string]bool{}
	for _, s := range r.exec.Steps() {
		reached[s.Table] = reached[s.Table] || r.Apply && s.Action == result.ActionExpireColumn
	}
	var units []job.Unit
	for _, t := range slices.Concat(rules.Retention, departed) {
		if t.Rule.Columns != nil && t.Rule.Mode != policy.Report && of(t.Table) && !reached[t.Table.String()] {
			units = append(units, retention.LearnUnit(t))
		}
	}
	return r.do(ctx, units, job.ChildrenFirst)
}

// thinned lists the tables that have lost rows in this run since their statistics were last renewed.
func (r *run) thinned() (names []db.Name) {
	for _, s := range r.exec.Steps() {
		if name := ledger.ParseName(s.Table); s.Rows > 0 && s.Status != result.StepRefused && !r.warehouse.Catalog.Own(name) {
			switch s.Action {
			case result.ActionExpireColumn, result.ActionClearStatistics:
				names = slices.DeleteFunc(names, func(other db.Name) bool { return other == name })
			case result.ActionDeleteRows, result.ActionArchive, result.ActionDropPartition, result.ActionCompact, result.ActionMoveOrphans:
				names = append(names, name)
			}
		}
	}
	slices.SortFunc(names, db.Name.Compare)
	return slices.Compact(names)
}

// expireAudit applies audit.keep to the copies of some tables.
func (r *run) expireAudit(ctx context.Context, of func(db.Name) bool) error {
	keep := r.Policy.AuditKeep
	if keep == nil || keep.IsForever() {
		return nil
	}
	holdings, err := r.holdings(ctx, of)
	if err != nil {
		return err
	}
	var units []job.Unit
	for _, h := range holdings {
		if h.Copy != nil {
			units = append(units, retention.KeepUnit(h, policy.Retention{Rule: policy.Rule{Name: "audit.keep"}, Keep: keep, MaxExpired: r.MaxExpired}))
		}
	}
	return r.do(ctx, units, job.ChildrenFirst)
}
