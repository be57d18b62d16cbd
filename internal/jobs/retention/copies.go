package retention

import (
	"context"
	"errors"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/policy"
	"github.com/housekeep-sql/housekeep/result"
)

// CopyUnit expires in an audit copy what expires in its table. It goes by
// what the audit schema remembers, so it needs no policy.
func CopyUnit(c ledger.Copy) job.Unit {
	return job.Unit{Job: result.JobRetention, Table: c.Name, Urgent: true, Plan: func(ctx context.Context, v *job.View) error {
		known, err := v.Ledger.Retention(ctx, v.DB, c.Of)
		if err != nil || known.Expiry.Fields == nil {
			return err
		}
		t, err := v.Table(ctx, c.Name)
		if errors.Is(err, db.ErrMissing) {
			return nil // it was listed, but never made
		} else if err != nil {
			return err
		}
		t.Alias = c.Of.Table
		s, err := scrubOfCopy(ctx, v, t, known.Expiry)
		if err != nil || s.fields == nil {
			return err
		}
		step := v.Step(result.ActionExpireColumn)
		task, err := s.task(ctx, &step)
		if err == nil {
			err = v.Submit(ctx, task)
		}
		if err != nil {
			return err
		}
		return s.reportBuried(ctx)
	}}
}

func scrubOfCopy(ctx context.Context, v *job.View, t *db.Table, e ledger.Expiry) (*scrub, error) {
	zone, err := time.LoadLocation(e.Zone)
	if err != nil {
		return nil, err
	}
	where, err := job.Check(ctx, v.DB, t, "the where of its table's retention rule", e.Where)
	if err != nil {
		return nil, err
	}
	s := &scrub{v: v, scope: db.Rows{Table: t, Where: where}, now: v.Now.In(zone)}
	var ok bool
	if s.date, ok = t.Column(e.DateColumn); !ok {
		// A row is at least as old as its removal.
		s.date, s.now = ledger.RemovedAt, v.Now.UTC()
	} else if !s.date.Class.IsTime() || s.date.Untyped {
		s.date.Format = e.DateFormat
	}
	for _, stored := range e.Fields {
		keep, err := policy.ParseAge(stored.Keep)
		if err != nil {
			return nil, err
		}
		if column, ok := t.Column(stored.Column); ok {
			s.fields = append(s.fields, field{db.Field{Column: column, Path: stored.Path, Replacement: stored.Set}, keep})
		}
	}
	return s, nil
}
