package sqlite

import (
	"database/sql/driver"
	"fmt"
	"strconv"

	"modernc.org/sqlite"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
)

// SQLite's own text of a real does not always read back as the same number.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("housekeep_real", 1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		if f, ok := args[0].(float64); ok {
			return strconv.FormatFloat(f, 'g', -1, 64), nil
		}
		return nil, nil
	})
}

// Exported tags the values of a column that may hold any type.
func (s *session) Exported(ref string, c db.Column) string {
	switch {
	case c.Untyped:
		return fmt.Sprintf("CASE typeof(%[1]s) WHEN 'integer' THEN '%[2]c' || %[1]s WHEN 'text' THEN '%[3]c' || %[1]s "+
			"WHEN 'real' THEN '%[4]c' || housekeep_real(%[1]s) WHEN 'blob' THEN '%[5]c' || lower(hex(%[1]s)) END",
			ref, db.TagInteger, db.TagText, db.TagReal, db.TagBlob)
	case c.Class == db.Float:
		return "housekeep_real(" + ref + ")"
	}
	return s.Read(ref, c)
}

func (s *session) Carried(q *portable.Q, c db.Column, v db.Value) string {
	tag := byte(db.TagReal)
	if c.Untyped {
		tag, v = v[0], v[1:]
	} else if c.Class != db.Float {
		return s.Session.Carried(q, c, v)
	}
	switch tag {
	case db.TagInteger:
		if n, err := strconv.ParseInt(string(v), 10, 64); err == nil {
			return q.Arg(n)
		}
	case db.TagReal:
		if f, err := strconv.ParseFloat(string(v), 64); err == nil {
			return q.Arg(f)
		}
	case db.TagBlob:
		return "unhex(" + q.Arg(string(v)) + ")"
	}
	return q.Arg(string(v))
}

// Imported gives a condition the column's collation and its affinity, by which 1 = '1'.
func (s *session) Imported(ref string, c db.Column, stored bool) string {
	typ, collation := declared(c)
	switch {
	case stored:
		return ref
	case c.Class.IsNumber():
		ref = "CAST(" + ref + " AS NUMERIC)"
	case c.Class == db.Float:
		ref = "CAST(" + ref + " AS REAL)"
	case c.Class == db.Text && typ != "":
		ref = "CAST(" + ref + " AS TEXT)"
	}
	return ref + collation
}

// MaxValues is low because the driver searches the whole list for each value.
func (s *session) MaxValues() int { return 250 }
