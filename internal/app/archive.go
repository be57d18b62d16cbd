package app

import (
	"context"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/jobs/archives"
)

// expireArchives applies column expiry, and in the nightly job archive.keep, to the archives of some tables.
func (r *run) expireArchives(ctx context.Context, of func(db.Name) bool) error {
	reader, err := r.exec.Reader(ctx)
	if err != nil {
		return err
	}
	names, err := r.warehouse.Ledger.ArchivedTables(ctx, reader)
	var units []job.Unit
	for _, name := range names {
		if of(name) {
			units = append(units, archives.Unit(name, r.nightly))
		}
	}
	if err != nil || units == nil {
		return err
	}
	r.exec.Execute(ctx, units, nil)
	return context.Cause(ctx)
}
