package executor

import (
	"context"
	"errors"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/ledger"
)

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
	k := &keeper{lease: lease, session: session}
	if err := k.acquire(ctx, e); err != nil {
		return nil, errors.Join(err, session.Close())
	}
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

// acquire waits a moment, since a server takes one to notice that a killed client has gone.
func (k *keeper) acquire(ctx context.Context, e *Executor) (err error) {
	if k.lease.Announced, err = k.session.Announce(ctx, k.lease.Token); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Second); ; {
		err := e.Run.Ledger.Acquire(ctx, k.session, k.lease, e.now())
		if !IsBusy(err) || time.Now().After(deadline) || sleep(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
}
