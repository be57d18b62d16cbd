package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// LeaseTime is how long a lease lasts without being renewed.
const LeaseTime = time.Minute

// The errors of a lease.
var (
	ErrLeaseHeld = errors.New("another run is at work")
	ErrLeaseLost = errors.New("this run was silent for too long, and another has taken over")
)

// Lease is the right to change tables. Every change renews it in its own
// transaction, so a run that has lost it commits nothing more.
type Lease struct {
	Name, Token string
	// Holder says who, for the message that others get.
	Holder string
	// Announced means that Session.Present can tell whether the holder is alive.
	Announced bool
}

type leaseRow struct {
	Lease
	expires db.Time
}

// Acquire takes a lease that is free, has lapsed, or whose holder is known to be gone.
func (l *Ledger) Acquire(ctx context.Context, s db.Session, lease Lease, now time.Time) error {
	old, err := first(ctx, l, s, db.Q("SELECT name, token, holder, announced, expires_at FROM ? WHERE name = ?", l.Table("leases"), lease.Name),
		func(row db.Scanner, r *leaseRow) error {
			return row.Scan(&r.Name, &r.Token, &r.Holder, &r.Announced, &r.expires)
		})
	if err != nil {
		return err
	}
	alive := old.Token != ""
	if alive && old.Announced {
		if alive, err = s.Present(ctx, old.Token); err != nil {
			return err
		}
	}
	if alive && old.expires.After(now) {
		return fmt.Errorf("%w: %s, by %s; run again when it has ended, or at most a minute after it was killed", ErrLeaseHeld, old.Token, old.Holder)
	}
	name := field{"name", lease.Name}
	set := []field{{"token", lease.Token}, {"holder", lease.Holder}, {"announced", lease.Announced}, {"expires_at", now.Add(LeaseTime)}}
	err = s.InTx(ctx, func(tx db.Tx) error {
		if old.Name == "" {
			return l.insert(ctx, tx, "leases", append(set, name)...)
		}
		won, err := l.update(ctx, tx, "leases", []field{name, {"token", old.Token}, {"expires_at", old.expires.Time}}, set...)
		if err == nil && !won {
			err = ErrLeaseHeld
		}
		return err
	})
	if errors.Is(err, db.ErrDuplicate) {
		return ErrLeaseHeld
	}
	return err
}

func (lease Lease) key() []field { return []field{{"name", lease.Name}, {"token", lease.Token}} }

// Renew fails with ErrLeaseLost if the lease is another's.
func (l *Ledger) Renew(ctx context.Context, tx db.Tx, lease Lease, now time.Time) error {
	held, err := l.update(ctx, tx, "leases", lease.key(), field{"expires_at", now.Add(LeaseTime)})
	if err == nil && !held {
		err = ErrLeaseLost
	}
	return err
}

// Release frees the lease if it is still this holder's.
func (l *Ledger) Release(ctx context.Context, tx db.Tx, lease Lease) error {
	_, err := l.update(ctx, tx, "leases", lease.key(), field{"token", ""})
	return err
}
