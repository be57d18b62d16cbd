package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/pipeline"
	"github.com/housekeep-sql/housekeep/internal/policy"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// scratchTable stands where a step names its table. The path is in the reason, since it differs in every run.
const scratchTable = "(scratch)"

// A host that has not come back for its folder in this long, as a container never does, has taken it along.
const hostGone = 30 * 24 * time.Hour

// Scratch removes an ended run's scratch folder, if its time has come.
func Scratch(p *policy.Policy, load ledger.Load) job.Unit {
	u := job.Unit{Job: result.JobStaging, Table: db.Name{Table: scratchTable + load.RunID}, OfLoad: true}
	f := folder{load: load, after: pipeline.ScratchAfter(p, load.Pipeline)}
	for _, rule := range pipeline.StagingOf(p, load.Pipeline) {
		if f.archive = f.archive || rule.Archive; rule.Mode == policy.Report {
			u.Rule.Mode = policy.Report
		}
	}
	u.Plan = func(ctx context.Context, v *job.View) error {
		step := v.Step(result.ActionRemoveScratch)
		step.Table = scratchTable
		task, err := f.clean(ctx, v, step)
		if errors.Is(err, db.ErrLocked) || ctx.Err() != nil {
			return err
		} else if err != nil {
			task = job.Task{Step: job.Ended(step, fmt.Errorf("%s: %w", load.Scratch, err))}
		}
		return v.Submit(ctx, task)
	}
	return u
}

type folder struct {
	load    ledger.Load
	after   pipeline.After
	archive bool
}

func (f folder) clean(ctx context.Context, v *job.View, step result.Step) (job.Task, error) {
	load, term := f.load, pipeline.TermOf(f.load, f.after, v.Now.Location())
	over, err := term.OverBy(ctx, v.Ledger, v.DB, v.Now)
	if err != nil {
		return job.Task{}, err
	}
	forget := job.Once(func(ctx context.Context, tx db.Tx) error { return v.Ledger.ScratchGone(ctx, tx, load) })
	kept := func(format string, args ...any) (job.Task, error) {
		return job.Task{Step: job.Kept(step, "%s: %s", load.Scratch, fmt.Sprintf(format, args...))}, nil
	}
	s, err := pipeline.OpenScratch(load)
	switch {
	case errors.Is(err, fs.ErrNotExist) && (pipeline.OnThisHost(load) || over && v.Now.Sub(load.EndedAt) > hostGone):
		return job.Task{Record: forget}, nil
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		// It is for a run on its own host, and of its own user, to remove; "pipeline list" shows it meanwhile.
		return job.Task{}, nil
	case errors.Is(err, pipeline.ErrNotOurs):
		refusal := job.Refuse(result.GuardScratch, "%s is no longer the folder that housekeep made, and is left alone from now on", load.Scratch)
		return job.Task{Step: job.Ended(step, refusal), Record: forget}, nil
	case err != nil:
		return job.Task{}, err
	}
	defer s.Close()
	contents, err := s.Measure()
	switch {
	case err != nil:
		return job.Task{}, err
	case load.GivenUp && pipeline.Survivor(load) != 0:
		return kept("%s, but its command is still running", term.Ending())
	case contents.Files == 0 && !load.GivenUp:
		if !v.DryRun {
			err = s.Remove()
		}
		return job.Task{Record: forget}, err
	case !over || load.GivenUp && contents.LastWrite.After(v.Now.Add(-term.Quiet)):
		return kept("%s", term)
	}
	step.Bytes, step.Reason = contents.Bytes, fmt.Sprintf("%s, with %s: %s", load.Scratch, words.Count(contents.Files, "file"), term.Ending())
	if v.DryRun {
		return job.Task{Step: step}, nil
	}
	step.Status = result.StepDone
	return job.Task{Step: step, Record: forget}, s.Remove()
}
