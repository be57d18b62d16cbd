// Package reconcile finds the rows that have vanished from their source, and
// plans their move into the audit schema. Programs use it through the root package.
package reconcile

import (
	"context"
	"fmt"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/keys"
	"github.com/housekeep-sql/housekeep/internal/policy"
	"github.com/housekeep-sql/housekeep/internal/source"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// Unit reconciles one table under one rule. It is for housekeep's own wiring.
func Unit(target policy.Target[policy.Reconcile], sources *source.Pool, show job.Listing) job.Unit {
	rule := target.Rule
	return job.Unit{Job: result.JobReconcile, Table: target.Table, Rule: rule.Rule, Scope: scopeOf(rule), Plan: func(ctx context.Context, v *job.View) error {
		action := result.ActionMoveOrphans
		if rule.Action == policy.Tag {
			action = result.ActionTagOrphans
		}
		return v.Phase(ctx, action, func(step *result.Step) error {
			r := &reconciler{v: v, rule: rule, step: step, show: &show, store: keys.NewStore()}
			defer r.store.Close()
			if err := r.findKey(ctx); err != nil {
				return err
			}
			var err error
			if r.src, err = sources.Open(ctx, rule, r.rows.Table.Name, r.key, r.settings()); err != nil {
				return err
			}
			defer r.src.Close()
			return r.run(ctx)
		})
	}}
}

func scopeOf(r policy.Reconcile) string {
	return fmt.Sprint(r.Name, r.Source, r.SourceTable, r.Key, r.SourceKey, r.Where, r.SourceWhere)
}

// reconciler is the work on one table.
type reconciler struct {
	v     *job.View
	rule  policy.Reconcile
	step  *result.Step
	show  *job.Listing
	store *keys.Store

	// rows is the part of the warehouse's table that the rule is about.
	rows  db.Rows
	key   []db.Column
	tag   *tag
	src   *source.Table
	codec *keys.Codec
	count result.Keys
	// landed counts the keys of a source that the warehouse itself compares with.
	landed int64
}

func (r *reconciler) settings() db.Settings {
	return db.Settings{LockTimeout: *r.v.Limits.LockTimeout, AllowHidden: r.rule.Accepts(result.GuardHiddenRows)}
}

func (r *reconciler) findKey(ctx context.Context) error {
	t, err := r.v.Table(ctx, r.v.Unit.Table)
	if err != nil {
		return err
	}
	where, err := job.Check(ctx, r.v.DB, t, "where", r.rule.Where...)
	if err != nil {
		return err
	}
	r.rows = r.v.Rows(t).And(where)
	if r.rule.Key != nil {
		if r.key, err = t.Lookup(r.v.DB.Naming(), r.rule.Key...); err != nil {
			return r.rule.At.Errorf("key: %v", err)
		}
	} else if r.key = t.PrimaryKey(); r.key == nil {
		return r.rule.At.Errorf("%s has no primary key, so name the columns that identify a row in the source with key (--key); its columns are %s", t.Name, words.Some(db.Names(t.Columns)))
	} else if slices.ContainsFunc(r.key, func(c db.Column) bool { return c.Serial }) {
		return job.Refuse(result.GuardSurrogateKey, "the warehouse generates the primary key (%s) itself, so its values may mean nothing in the source; name the key, even if it is this one",
			db.List(r.key)).Unless("key: [%s]", db.List(r.key))
	}
	if r.rule.Action == policy.Tag {
		r.tag, err = r.findTag(t)
	}
	return err
}

func (r *reconciler) run(ctx context.Context) (err error) {
	if r.codec, err = r.codecFor(r.src.Key); err != nil {
		return err
	}
	var removal *job.Removal
	if t := r.rows.Table; r.tag != nil {
		err = r.v.Changeable(r.step, t, db.OnUpdate, false)
	} else {
		audit := &job.Audit{Key: r.key, Reason: "missing from " + r.src.Name}
		if err = r.redact(t, audit); err == nil {
			removal, err = r.v.Removal(ctx, r.step, t, r.rule.Referenced, audit)
		}
	}
	if err != nil {
		return err
	}
	if err := r.trustSource(ctx); err != nil {
		return err
	}
	if r.v.Checking {
		return r.checkSource(ctx)
	}
	unprotected, err := r.v.Unprotected(ctx, r.rows.Table, r.step)
	if err != nil {
		return err
	}
	r.rows, r.count.Columns = r.rows.And(unprotected), db.Names(r.key)
	found, err := r.compare(ctx)
	if err != nil {
		return err
	}
	if err := r.judge(ctx, &found.orphans); err != nil {
		return err
	}
	if r.tag != nil {
		return r.retag(ctx, found)
	}
	return r.move(ctx, removal, found.orphans)
}

func (r *reconciler) keyOptions() keys.Options {
	return keys.Options{Zone: r.v.Now.Location(), UUIDSwap: r.rule.UUIDSwap}
}

func (r *reconciler) codecFor(sourceKey []db.Column) (*keys.Codec, error) {
	codec, err := keys.NewCodec(r.key, sourceKey, r.keyOptions())
	if err != nil {
		return nil, job.Refuse(result.GuardKeyTypes, "%v; choose other columns as the key, or compare with a view that casts it", err)
	}
	return codec, nil
}

func (r *reconciler) move(ctx context.Context, removal *job.Removal, orphans selection) error {
	if orphans.rows == 0 {
		return r.v.Submit(ctx, job.Task{Step: job.Kept(*r.step, "%s", r.step.Reason)})
	}
	if err := r.spareReferenced(ctx, removal, orphans); err != nil {
		return err
	}
	if r.step.Rows == 0 {
		return r.v.Submit(ctx, job.Task{Step: job.Kept(*r.step, "%s", r.step.Reason)})
	}
	task := removal.Task(*r.step, r.rows)
	r.limit(&task, r.rows, orphans, false)
	task.Verify = func(ctx context.Context, step *result.Step) error {
		return r.explainStayers(ctx, step, removal, orphans)
	}
	// A longer list is not worth carrying through the rest of a dry run.
	if r.v.DryRun && (orphans.list == nil || orphans.list.Keys <= maxBatch) {
		err := orphans.each(r, func(test db.Pred) error {
			task.Removes = append(task.Removes, removal.Going(r.rows.And(test), orphans.rows-r.step.Rows))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return r.v.Submit(ctx, task)
}

// explainStayers accounts for orphans that did not move, and fails if a trigger kept one.
func (r *reconciler) explainStayers(ctx context.Context, step *result.Step, removal *job.Removal, orphans selection) (err error) {
	stayed := r.step.Rows - step.Rows - step.HeldRows
	if stayed <= 0 {
		return nil
	}
	step.Reason = fmt.Sprintf("%s; %s did not move, being back in the source, referenced or changed", r.step.Reason, words.Count(stayed, "row"))
	if r.rows.Table.TriggersOn(db.OnDelete) == nil {
		return nil
	}
	if orphans.list != nil {
		if orphans, err = r.absent(ctx, orphans.list); err != nil {
			return err
		}
	}
	return orphans.each(r, func(test db.Pred) error { return removal.Verify(ctx, step, r.rows.And(test)) })
}

func (r *reconciler) spareReferenced(ctx context.Context, removal *job.Removal, orphans selection) error {
	if !removal.Referenced() {
		return nil
	}
	var stuck int64
	err := orphans.each(r, func(test db.Pred) error {
		n, err := removal.Stuck(ctx, r.rows.And(test), db.All(r.rows.Where, test))
		if stuck += n; err != nil || !r.v.DryRun {
			return err
		}
		return removal.Follow(ctx, r.rows.And(test))
	})
	if stuck > 0 {
		r.step.Rows -= stuck
		r.step.Reason += fmt.Sprintf("; other rows reference %s, which must stay", words.Count(stuck, "orphan"))
	}
	return err
}
