package portable

import (
	"fmt"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Epochs from 1973 on are told from each other, and from yyyymmdd, by their size.
var fitting = map[db.DateFormat]string{
	db.EpochSeconds: "%[1]s >= 100000000 AND %[1]s < 100000000000",
	db.EpochMillis:  "%[1]s >= 100000000000 AND %[1]s < 100000000000000",
	db.YYYYMMDD:     "%[1]s BETWEEN 10000101 AND 99991231 AND %[1]s %% 10000 BETWEEN 101 AND 1231 AND %[1]s %% 100 BETWEEN 1 AND 31",
}

func (q *Q) number(ref string, c db.Column) string {
	if c.Class.IsNumber() || c.Class == db.Float {
		return ref
	}
	return q.e.Digits(ref)
}

func (q *Q) expired(ref string, p db.Expired) string {
	c := p.Column
	switch c.Format {
	case "":
		text := ref + " < " + q.e.Bind(q, c, db.Value(c.Literal(p.Cutoff)))
		if _, zero := q.e.ZeroDate(ref, c); zero != "" {
			text += " AND NOT (" + zero + ")"
		}
		return text
	case db.ISO8601:
		const seconds = "2006-01-02 15:04:05"
		iso, text := q.e.ISO(ref), func(s string) string { return q.e.Bind(q, db.Column{Class: db.Text}, db.Value(s)) }
		// The first test lets an index narrow the search, whatever the value's zone.
		return fmt.Sprintf("%s < %s AND CASE WHEN NOT (%s) THEN FALSE WHEN LENGTH(%[1]s) = 10 THEN %[1]s < %[4]s WHEN %s THEN %s < %s ELSE %s < %s END",
			ref, text(p.Cutoff.AddDate(0, 0, 3).Format(db.DayLayout)), iso.Valid, text(p.Cutoff.Format(db.DayLayout)),
			iso.Zoned, iso.UTC, text(p.Cutoff.UTC().Format(seconds)), iso.Local, text(p.Cutoff.Format(seconds)))
	}
	n, integer := q.number(ref, c), db.Column{Class: db.Integer}
	return n + " < " + q.e.Bind(q, integer, integer.Value(c.Literal(p.Cutoff))) + " AND " + fmt.Sprintf(fitting[c.Format], n)
}

func (q *Q) undated(ref string, c db.Column) string {
	var zero string
	switch {
	case c.Format == "":
		// Dates that are only partly zero are left out, because no index could find them.
		if zero, _ = q.e.ZeroDate(ref, c); zero == "" && !c.Nullable {
			return never
		} else if zero == "" {
			return ref + " IS NULL"
		}
	case c.Format == db.ISO8601:
		zero = fmt.Sprintf("%[1]s = '' OR %[1]s LIKE '0000-00-00%%'", ref)
	case q.number(ref, c) == ref:
		zero = ref + " = 0"
	default:
		zero = ref + " = '' OR " + q.number(ref, c) + " = 0"
	}
	return "(" + ref + " IS NULL OR " + zero + ")"
}

func (q *Q) misfit(ref string, c db.Column) string {
	switch c.Format {
	case "":
		return never
	case db.ISO8601:
		return "NOT COALESCE(" + q.undated(ref, c) + " OR " + q.e.ISO(ref).Valid + ", FALSE)"
	}
	return "NOT COALESCE(" + q.undated(ref, c) + " OR " + fmt.Sprintf(fitting[c.Format], q.number(ref, c)) + ", FALSE)"
}

// ISOPattern matches the forms of ISO 8601 that count as dates, and ZonePattern those with a zone.
const (
	ISOPattern  = `^[1-9][0-9]{3}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])([T ][0-2][0-9]:[0-5][0-9](:[0-6][0-9]([.][0-9]+)?)?(Z|[+-][01][0-9](:?[0-5][0-9])?)?)?$`
	ZonePattern = `^.{16}.*[Z+-]`
)
