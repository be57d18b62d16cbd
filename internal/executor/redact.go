package executor

import (
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
)

// redacted lists the columns that stay out of a copy. A table has one copy, so every rule's list binds whatever writes to it.
func (r *running) redacted(c job.Change) ([]db.Column, error) {
	t, columns := c.Rows.Table, slices.Clone(c.Audit.Redact)
	if r.Run.Moving == nil {
		return columns, nil
	}
	for _, rule := range r.Run.Moving(t.Name) {
		found, err := t.Lookup(r.session.Naming(), rule.Redact...)
		if err != nil {
			return nil, rule.At.Errorf("redact: %v", err)
		}
		for _, column := range found {
			if slices.Contains(db.Names(c.Audit.Key), column.Name) {
				return nil, rule.At.Errorf("redact: %s is in the key, without which the copy could not say which row was moved; take it out of the list", column.Name)
			}
		}
		columns = append(columns, found...)
	}
	return columns, nil
}
