package reconcile

import (
	"context"
	"errors"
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
	if t.Has(db.TraitMayHide) && !r.rule.Accepts(result.GuardHiddenRows) {
		job.Warn(r.step, "policies_unknown", "this user cannot see whether a policy hides or masks rows of %s; hidden rows would look deleted", r.src.Name)
	}
	if r.src.File != nil {
		job.Warn(r.step, "export_age", "rows loaded since %s was written, at %s, look like orphans", r.src.Name, words.Time(r.src.File.Written.UTC().Truncate(time.Second)))
	}
	for i, own := range r.key {
		if other := r.src.Key[i]; (own.Class == db.Instant) != (other.Class == db.Instant) && own.Class.IsTime() && other.Class.IsTime() {
			job.Warn(r.step, "time_zone", "%s has a time zone on one side only; the other is read as %s, which the policy's timezone sets", own.Name, r.v.Now.Location())
		}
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

// countMatters reports whether to ask the source about the candidates now. Each batch asks it anyway.
func (r *reconciler) countMatters(candidates int64) bool {
	switch {
	case r.codec.Loose(keys.Source) || r.src.Log != nil || r.rule.MissingFor != nil:
		return true
	case !r.allowed(candidates):
		// Far over the limit, asking would only delay the refusal.
		return candidates <= maxBatch || r.allowed(candidates/2)
	}
	return r.v.DryRun || r.show.Wanted() || r.rows.Table.ReferencedBy != nil || r.src.File != nil
}

// matchedLoosely notes that so many of the source's keys are in the warehouse after all, spelled another way.
func (r *reconciler) matchedLoosely(keys int64) { r.count.SourceOnly = max(0, r.count.SourceOnly-keys) }

// judge settles which candidates are orphans, describes them, and refuses if they are too many.
func (r *reconciler) judge(ctx context.Context, orphans *selection) (err error) {
	if orphans.list != nil && orphans.rows > 0 {
		if err := r.caughtUp(ctx); err != nil {
			return err
		}
		if candidates := orphans.list; r.countMatters(orphans.rows) {
			if *orphans, err = r.absent(ctx, candidates); err != nil {
				return err
			}
			if r.codec.Loose(keys.Source) {
				r.matchedLoosely(candidates.Keys - orphans.list.Keys)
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
