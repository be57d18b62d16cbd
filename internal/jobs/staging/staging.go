// Package staging empties or drops scratch tables that are no longer needed.
package staging

import (
	"context"
	"fmt"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/policy"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// Unit cleans one table.
func Unit(target policy.Target[policy.Staging]) job.Unit {
	return job.Unit{Job: result.JobStaging, Table: target.Table, Rule: target.Rule.Rule, Plan: func(ctx context.Context, v *job.View) error {
		t, err := v.Table(ctx, target.Table)
		if err != nil {
			return err
		}
		action, why := choose(t, target.Rule.Kind, v.Unit.Rule.Accepts(result.GuardHiddenDependents))
		return v.Phase(ctx, action, func(step *result.Step) error {
			c := cleanup{v: v, t: t, rule: target.Rule}
			task, err := c.plan(ctx, step, why)
			if err != nil {
				return err
			}
			if done, err := v.Do(ctx, task); err != nil || done.Status != result.StepDone {
				return err
			}
			return v.Submit(ctx, job.Task{Record: c.forget()})
		})
	}}
}

type cleanup struct {
	v    *job.View
	t    *db.Table
	rule policy.Staging
}

func (c cleanup) plan(ctx context.Context, step *result.Step, why string) (job.Task, error) {
	if step.Action == result.ActionTruncate {
		if some, err := c.v.DB.Exists(ctx, db.Rows{Table: c.t}); err != nil || !some {
			return job.Task{Step: job.Kept(*step, "already empty"), Record: c.forget()}, err
		}
	}
	idle, err := c.idleness(ctx)
	if err != nil || !idle.enough {
		return job.Task{Step: job.Kept(*step, "%s", idle.evidence), Record: idle.record}, err
	}
	if err := job.Inheritance(c.t); err != nil {
		return job.Task{}, err
	}
	step.Reason, step.Bytes = idle.evidence+"; "+why, c.t.Bytes
	if step.Rows, step.Estimated = c.t.Rows, true; c.v.DryRun && c.t.Bytes <= db.QuickScan {
		if step.Rows, err = c.v.DB.Count(ctx, db.Rows{Table: c.t}); err != nil {
			return job.Task{}, err
		}
		step.Estimated = false
	}
	var task job.Task
	if step.Action == result.ActionDrop {
		task, err = c.drop(ctx, step, idle)
	} else {
		task, err = c.empty(ctx, step, idle)
	}
	task.Removes, task.KeptIfChanged = []db.Rows{{Table: c.t}}, "written to or replaced just before it would have been cleaned"
	return task, err
}

func (c cleanup) drop(ctx context.Context, step *result.Step, idle idleness) (job.Task, error) {
	if users := dependents(c.t); users != nil {
		return job.Task{}, job.Refuse(result.GuardDependents, "dropping it would break %s; drop that first, or only empty the table", words.Some(users)).Unless("kind: reused")
	}
	if err := c.v.SeesDependents(step, c.t); err != nil {
		return job.Task{}, err
	}
	definition, err := c.v.DB.Definition(ctx, c.t)
	return job.Task{
		Step: *step, Definition: definition,
		Tables: []job.TableOp{{DDL: db.DDL{Kind: db.Drop, Table: c.t}, Premise: idle.premise}},
		Verify: func(ctx context.Context, _ *result.Step) error {
			columns, err := c.v.DB.Columns(ctx, c.t.Name)
			if err == nil && columns != nil {
				err = fmt.Errorf("%s was dropped, but something has already made it again; stop that, or exclude the table", c.t.Name)
			}
			return err
		},
	}, err
}

func (c cleanup) empty(ctx context.Context, step *result.Step, idle idleness) (task job.Task, err error) {
	if err := job.KeepsHistory(c.t); err != nil {
		return task, err
	}
	if foreign(c.t) != nil {
		task, err = c.deleteAll(ctx, step, idle)
	} else {
		// SQLite's stand-in for TRUNCATE is a DELETE, so the wording covers both.
		if names := c.t.TriggersOn(db.OnDelete); names != nil {
			job.Warn(step, "triggers", "a server's TRUNCATE does not fire the DELETE trigger %s", words.Some(names))
		}
		if c.t.Has(db.TraitCounterResets) {
			job.Warn(step, "counter_resets", "TRUNCATE restarts the auto-increment counter")
		}
		task = job.Task{Step: *step, Tables: []job.TableOp{{DDL: db.DDL{Kind: db.Truncate, Table: c.t}, Premise: idle.premise}}}
	}
	task.Verify = func(ctx context.Context, _ *result.Step) error {
		some, err := c.v.DB.Exists(ctx, db.Rows{Table: c.t})
		if some {
			err = fmt.Errorf("%s has rows after it was emptied; a load or a trigger is writing to it", c.t.Name)
		}
		return err
	}
	return task, err
}

// deleteAll stands in for TRUNCATE, which engines refuse on a table that a foreign key points at.
func (c cleanup) deleteAll(ctx context.Context, step *result.Step, idle idleness) (job.Task, error) {
	step.Action, step.Bytes = result.ActionDeleteRows, 0
	step.Reason += "; a foreign key rules out TRUNCATE"
	all := db.Rows{Table: c.t}
	removal, err := c.v.Removal(ctx, step, c.t, policy.KeepReferenced, nil)
	if err != nil {
		return job.Task{}, err
	}
	if stuck, err := removal.Stuck(ctx, all, nil); err != nil {
		return job.Task{}, err
	} else if stuck > 0 {
		return job.Task{}, job.Refuse(result.GuardReferenced, "other rows still reference %s, through %s; put that table under a staging rule too, or exclude this one",
			words.Count(stuck, "row"), words.Some(foreign(c.t)))
	}
	task := removal.Task(*step, all)
	// Batches cannot hold the table's lock, so a load that starts meanwhile shows as more rows than were counted.
	if task.Rows[0].Limit = new(int64); !c.v.DryRun {
		if *task.Rows[0].Limit, err = c.v.DB.Count(ctx, all); err == nil && idle.premise != nil {
			err = idle.premise(ctx, c.v.DB)
		}
	}
	return task, err
}
