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
		if _, zero = q.e.ZeroDate(ref, c); zero == "" && !c.Nullable {
			return never
		} else if zero == "" {
			return ref + " IS NULL"
		}
	case c.Format == db.ISO8601:
		zero = fmt.Sprintf("%[1]s = '' OR SUBSTR(%[1]s, 1, 10) = '0000-00-00'", ref)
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

// decoded is NULL for text that is no date. A time without an offset sorts as if it were in UTC.
func (q *Q) decoded(ref string, c db.Column) string {
	if c.Format != db.ISO8601 {
		return "(" + q.e.Digits(ref) + ")"
	}
	iso := q.e.ISO(ref)
	return fmt.Sprintf("(CASE WHEN NOT (%s) THEN NULL WHEN LENGTH(%s) = 10 THEN SUBSTR(%[2]s, 1, 10) WHEN %s THEN SUBSTR(%s, 1, 19) ELSE %s END)",
		iso.Valid, ref, iso.Zoned, iso.UTC, iso.Local)
}

// ISOPattern matches the forms of ISO 8601 that count as dates, and ZonePattern those with a zone.
// It knows the calendar, because one 30 February would make a server's cast fail the whole batch.
const (
	ISOPattern  = `^(` + isoDay + `|` + isoLeapDay + `)([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?(Z|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?$`
	ZonePattern = `^.{16}.*[Z+-]`

	isoDay     = `[1-9][0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`
	isoLeapDay = `([1-9][0-9](0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)-02-29`
)
