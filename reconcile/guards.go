package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/keys"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// A source may be this far behind its primary, unless max_lag says otherwise.
const defaultLag = 30 * time.Second

// trustSource refuses a source that may be showing less than it has.
func (r *reconciler) trustSource(ctx context.Context) error {
	t := r.src.Rows.Table
	if t.Has(db.TraitUnlogged) {
		if err := r.v.Risk(r.step, result.GuardUnloggedSource, "%s loses its rows in a crash, and they would look deleted", r.src.Name); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(t.Partitions, func(p db.Partition) bool { return p.Detaching }); i >= 0 {
		if err := r.v.Risk(r.step, result.GuardHiddenRows, "%s hides the rows of %s, which is half detached; finish that with DETACH PARTITION … FINALIZE", r.src.Name, t.Partitions[i].Name); err != nil {
			return err
		}
	}
	if r.src.Exported != nil {
		job.Warn(r.step, "export_age", "rows loaded since %s was written, at %s, look like orphans", r.src.Name, words.Time(r.src.Exported.UTC()))
	}
	_, err := r.lag(ctx)
	return err
}

func (r *reconciler) lag(ctx context.Context) (time.Duration, error) {
	if r.src.Reader == nil {
		return 0, nil
	}
	limit := *r.v.Limits.MaxLag
	if limit == 0 {
		limit = defaultLag
	}
	lag, err := r.src.Reader.Lag(ctx)
	switch {
	case errors.Is(err, db.ErrUnknown):
		return 0, r.v.Risk(r.step, result.GuardSourceLag, "the source may be a replica, and does not show how far behind it is; use its primary, or grant this user the right to see replication status")
	case err == nil && lag > limit:
		return 0, r.v.Risk(r.step, result.GuardSourceLag, "the source is a replica, %s behind, so new rows would look deleted; use its primary, or wait", words.Age(lag))
	}
	return lag, r.src.Blame(err)
}

// caughtUp waits until a replica has all that its primary had by now, and so every row that the warehouse was given.
func (r *reconciler) caughtUp(ctx context.Context) error {
	for start := time.Now(); ; {
		lag, err := r.lag(ctx)
		if err != nil || lag <= time.Since(start) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(lag, time.Second)):
		}
	}
}

func (r *reconciler) emptySource() error {
	return r.v.Risk(r.step, result.GuardEmptySource, "%s has no keys, so every row would be an orphan; check that it is the right table, and fully loaded", r.src.Name)
}

// usual is the default limit: a tenth of the rows, or a handful of a small table.
func usual(orphans, rows int64) bool { return orphans*10 <= rows || orphans <= 10 && orphans*2 <= rows }

func (r *reconciler) allowed(orphans int64) bool {
	if limit := r.rule.MaxOrphans; limit != nil {
		return limit.Allows(orphans, r.count.Rows)
	}
	return usual(orphans, r.count.Rows)
}

// judge settles which candidates are orphans, describes them, and refuses if they are too many.
func (r *reconciler) judge(ctx context.Context, orphans *selection) (err error) {
	if orphans.list != nil && orphans.rows > 0 {
		if err := r.caughtUp(ctx); err != nil {
			return err
		}
		// Each batch asks the source again anyway. Here it is asked only if the count itself matters.
		if r.v.DryRun || r.show.Wanted() || r.codec.Loose(keys.Source) || r.src.Log != nil || r.rule.MissingFor != nil || !r.allowed(orphans.rows) || r.rows.Table.ReferencedBy != nil {
			if *orphans, err = r.absent(ctx, orphans.list); err != nil {
				return err
			}
		}
	}
	absent := orphans.rows
	if r.rule.MissingFor != nil {
		if *orphans, err = r.ripe(ctx, *orphans); err != nil {
			return err
		}
	}
	r.describe(orphans.rows, absent-orphans.rows)
	if err := r.list(ctx, *orphans); err != nil {
		return err
	}
	if r.allowed(orphans.rows) {
		if !usual(orphans.rows, r.count.Rows) {
			job.Accept(r.step, result.GuardMaxOrphans)
		}
		return nil
	}
	limit := "10%"
	if r.rule.MaxOrphans != nil {
		limit = r.rule.MaxOrphans.String()
	}
	return job.Refuse(result.GuardMaxOrphans, "%s, which is over the limit of %s; check that the source is fully loaded and that the key is right",
		r.step.Reason, limit).Unless("--max-orphans %d", orphans.rows)
}

func (r *reconciler) describe(orphans, waiting int64) {
	c := &r.count
	if c.Orphans, c.Waiting = orphans, waiting; r.tag != nil {
		c.Orphans += r.tag.earlier
	}
	c.Present = c.Rows - c.Orphans - c.Waiting - c.Null - c.Unreadable
	r.step.Keys, r.step.Rows = c, orphans
	where := "not in " + r.src.Name
	if r.src.Log != nil {
		where = "in " + r.src.Log.Name + " and " + where
	}
	switch {
	case orphans == 1:
		r.step.Reason = fmt.Sprintf("1 of %s is %s", words.Count(c.Rows, "row"), where)
	case orphans > 0:
		r.step.Reason = fmt.Sprintf("%s of %s are %s", words.Number(orphans), words.Count(c.Rows, "row"), where)
	default:
		r.step.Reason = fmt.Sprintf("no orphan among %s, compared with %s", words.Count(c.Rows, "row"), r.src.Name)
	}
	for _, note := range []struct {
		n    int64
		text string
	}{{c.Orphans - orphans, "tagged earlier"}, {c.Waiting, "absent, but not yet for " + fmt.Sprint(r.rule.MissingFor)}, {c.Null, "kept with NULL in the key"},
		{c.Unreadable, "kept with a key that the source could not hold"}, {c.SourceOnly, "only in the source"}} {
		if note.n > 0 {
			r.step.Reason += fmt.Sprintf("; %s %s", words.Number(note.n), note.text)
		}
	}
}

// list shows the orphans' keys to whoever asked. They never reach the journal.
func (r *reconciler) list(ctx context.Context, orphans selection) error {
	if !r.show.Wanted() {
		return nil
	}
	list, err := r.asList(ctx, orphans)
	if err != nil {
		return err
	}
	for items, err := range list.Chunks(maxBatch) {
		shown := make([][]string, len(items))
		for i, item := range items {
			for j, v := range item.Key.Values() {
				shown[i] = append(shown[i], r.key[j].Show(v))
			}
		}
		r.count.Sample = append(r.count.Sample, shown[:min(len(shown), r.show.Sample-len(r.count.Sample))]...)
		if err == nil && r.show.All != nil {
			err = r.show.All(r.key, shown)
		}
		if err != nil || r.show.All == nil && len(r.count.Sample) == r.show.Sample {
			return err
		}
	}
	return nil
}
