package staging

import (
	"context"
	"fmt"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/words"
)

// idleness is whether a table has gone unwritten for long enough.
type idleness struct {
	enough   bool
	evidence string
	// record starts the table's clock.
	record func(context.Context, job.Write) error
	// premise fails if the table has been written to since.
	premise func(context.Context, db.Reader) error
}

func (c cleanup) idleness(ctx context.Context) (idleness, error) {
	if c.rule.Idle == nil {
		return idleness{evidence: "no run of its pipeline accounts for it"}, nil
	} else if c.rule.Idle.IsZero() {
		return idleness{enough: true, evidence: "cleaned on every run"}, nil
	}
	seen, err := c.v.DB.Activity(ctx, c.t, true)
	if err != nil {
		return idleness{}, err
	}
	since := seen.LastWrite
	if since.IsZero() {
		now := ledger.Sighting{Mark: seen.Mark + " " + seen.Digest, Since: c.v.Started}
		last, err := c.v.Ledger.Sighting(ctx, c.v.DB, c.t.Name)
		if err != nil || last.Mark != now.Mark {
			return c.restart(last, now), err
		}
		since = last.Since
	}
	age := words.Age(c.v.Now.Sub(since))
	if since.After(c.rule.Idle.Before(c.v.Now)) {
		return idleness{evidence: fmt.Sprintf("idle for %s of %s", age, c.rule.Idle), record: c.forgetIf(!seen.LastWrite.IsZero())}, nil
	}
	return idleness{enough: true, evidence: "idle for " + age, premise: func(ctx context.Context, locked db.Reader) error {
		now, err := locked.Activity(ctx, c.t, false)
		if err == nil && (now.Mark != seen.Mark || !now.LastWrite.Equal(seen.LastWrite) || now.Digest != "" && now.Digest != seen.Digest) {
			err = db.ErrChanged
		}
		return err
	}}, nil
}

func (c cleanup) restart(last, now ledger.Sighting) idleness {
	what := "it has changed since it was last seen"
	if last.Mark == "" {
		what = "nothing shows when it was last written"
	}
	return idleness{evidence: fmt.Sprintf("%s, so its %s of idleness count from this apply", what, c.rule.Idle), record: c.sight(now)}
}

func (c cleanup) sight(s ledger.Sighting) func(context.Context, job.Write) error {
	return job.Once(func(ctx context.Context, tx db.Tx) error { return c.v.Ledger.Sight(ctx, tx, c.t.Name, s) })
}

// forget keeps a later load of the very same rows from looking as old as this one.
func (c cleanup) forget() func(context.Context, job.Write) error { return c.forgetIf(true) }

func (c cleanup) forgetIf(needed bool) func(context.Context, job.Write) error {
	if !needed || c.rule.Idle == nil || c.rule.Idle.IsZero() {
		return nil
	}
	return c.sight(ledger.Sighting{})
}
