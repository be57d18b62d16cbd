package ledger

import (
	"slices"
	"strings"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Dating is a column that ages are counted from.
type Dating struct {
	Column string        `json:"column"`
	Format db.DateFormat `json:"format,omitempty"`
}

// Suppose has a dry run see a table's column expiry as if it had been recorded.
func (l *Ledger) Suppose(name db.Name, e Expiry) { l.supposed.Store(name, e) }

// DateIn finds the column that ages count from in a copy, which may have it under an earlier name.
func (e Expiry) DateIn(t *db.Table) (db.Column, bool) {
	for _, d := range append([]Dating{{e.DateColumn, e.DateFormat}}, e.FormerDates...) {
		c, ok := t.Column(d.Column)
		if !ok {
			continue
		}
		if typed := c.Class.IsTime() && !c.Untyped; !typed {
			if c.Format = d.Format; c.Format == "" && c.Class.IsTime() {
				c.Format = db.ISO8601
			}
		}
		// A copy from before the column was retyped may hold dates in a format that no rule gives.
		if c.Class.IsTime() || c.Format != "" {
			return c, true
		}
	}
	return db.Column{}, false
}

// FormerNames lists the names that the policy says a column had.
func (e Expiry) FormerNames(column string) (names []string) {
	for _, f := range e.Fields {
		if strings.EqualFold(f.Now, column) {
			names = append(names, f.Column)
		}
	}
	return names
}

// Missed finds a column that expires but that a table lacks, as after a rename that the policy has not followed.
func (e Expiry) Missed(t *db.Table) (string, bool) {
	for _, f := range e.Fields {
		if _, ok := t.Column(f.Column); !ok && !f.CopiesOnly {
			return f.Column, true
		}
	}
	return "", false
}

// Suspect finds a column of a copy that may be an expiring one under an earlier name:
// the copy lacks that one, and has another of its kind that the live table does not.
func (e Expiry) Suspect(kept, live *db.Table) (old, now string, found bool) {
	for _, f := range e.Fields {
		want, inLive := live.Column(f.Column)
		if _, inCopy := kept.Column(f.Column); inCopy || !inLive || f.CopiesOnly || f.Traced {
			continue
		}
		for _, c := range kept.Columns {
			_, inLive := live.Column(c.Name)
			expires := slices.ContainsFunc(e.Fields, func(other FieldExpiry) bool { return other.Column == c.Name })
			if !inLive && !expires && c.Class == want.Class && !IsOwnColumn(c.Name) {
				return c.Name, f.Column, true
			}
		}
	}
	return "", "", false
}
