package executor

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/ledger"
	"github.com/housekeep-sql/housekeep/internal/policy"
)

// mainLease is taken by every run that names no other.
const mainLease = "run"

// longestTurn bounds the wait for a named lease, unless max_runtime does.
const longestTurn = time.Hour

// keeper holds the lease on a connection of its own, through reads that outlast it.
type keeper struct {
	lease   ledger.Lease
	session db.Session
	stop    func()
}

func startKeeper(ctx context.Context, e *Executor, lease ledger.Lease) (*keeper, error) {
	session, err := e.Connect(ctx)
	if err != nil {
		return nil, err
	}
	// A server takes a moment to notice that a killed client has gone.
	patience := time.Second
	if lease.Name != mainLease {
		patience = e.patience()
	}
	if lease.Announced, err = session.Announce(ctx, lease.Token); err == nil {
		err = e.acquire(ctx, session, lease, patience)
	}
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	k := &keeper{lease: lease, session: session}
	beating, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	k.stop = func() { cancel(); <-stopped }
	go func() {
		defer close(stopped)
		for sleep(beating, ledger.LeaseTime/6) == nil {
			// A beat that is missed does no harm: every change checks the lease for itself.
			_ = session.InTx(beating, func(tx db.Tx) error { return e.Run.Ledger.Renew(beating, tx, k.lease, e.now()) })
		}
	}()
	return k, nil
}

// patience is how long a command waits for another run that is alive and at work.
func (e *Executor) patience() time.Duration {
	if limit := *e.limits(policy.Rule{}).MaxRuntime; limit > 0 {
		return limit
	}
	return longestTurn
}

func (e *Executor) acquire(ctx context.Context, s db.Session, lease ledger.Lease, patience time.Duration) error {
	start, told := time.Now(), false
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := e.Run.Ledger.Acquire(ctx, s, lease, e.now())
		if !IsBusy(err) || time.Since(start) > patience {
			return err
		}
		if !told && time.Since(start) > 5*time.Second {
			told = true
			e.Log.Warn("waiting", "why", err)
		}
		if sleep(ctx, pause/2+rand.N(pause/2)) != nil {
			return err
		}
	}
}

// exclude keeps other runs' exclusive units off the unit's table until release is called.
func (w *worker) exclude(ctx context.Context) (release func(), err error) {
	if !w.view.Unit.Exclusive || w.view.DryRun {
		return func() {}, nil
	}
	lease := w.keeper.lease
	lease.Name = "table " + w.view.Unit.Table.String()
	if err := w.acquire(ctx, w.session, lease, 10*w.lockTimeout()); err != nil {
		return nil, err
	}
	return func() {
		// One that cannot be released ends with the run's own.
		_ = w.note(ctx, func(ctx context.Context, tx db.Tx) error { return w.Run.Ledger.Release(ctx, tx, lease) })
	}, nil
}
