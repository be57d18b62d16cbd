package sqlite

import (
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
)

func (s *session) ForUpdate() string { return "" }

func (s *session) ReadOnce(query string) string {
	return "WITH hk_once AS MATERIALIZED (" + query + ") SELECT * FROM hk_once"
}

// Bind leaves it to the column's affinity to make a number of text.
func (s *session) Bind(q *portable.Q, c db.Column, v db.Value) string {
	switch {
	case c.Tagged, isReal(c):
		return s.Carried(q, c, v)
	case c.Class == db.Integer:
		return q.Arg(v.Int())
	case c.Class == db.Binary:
		return "unhex(" + q.Arg(hex.EncodeToString(v)) + ")"
	}
	return q.Arg(string(v))
}

// isReal holds for a column that can hold nothing else.
func isReal(c db.Column) bool { return c.Class == db.Float && !c.Untyped }

func (s *session) Given(q *portable.Q, c db.Column, text string) string {
	if c.Class.IsNumber() && (text == "true" || text == "false") {
		return text
	}
	return q.Arg(text)
}

// Read casts, because the driver would make a time of anything declared as one.
func (s *session) Read(ref string, c db.Column) string {
	switch {
	case c.Tagged, isReal(c):
		return s.Exported(ref, c)
	case c.Class == db.Integer:
		return ref
	case c.Class == db.Binary:
		return "CAST(" + ref + " AS BLOB)"
	}
	return "CAST(" + ref + " AS TEXT)"
}

func (s *session) Shown(ref string, _ db.Column) string {
	return fmt.Sprintf("CASE typeof(%[1]s) WHEN 'blob' THEN '0x' || lower(hex(%[1]s)) ELSE CAST(%[1]s AS TEXT) END", ref)
}

// Comparable makes text of a column without an affinity, where 1 and '1' would differ.
func (s *session) Comparable(ref string, c db.Column) string {
	if typ, _ := declared(c); c.Class == db.Text && typ == "" && !c.Tagged {
		return "CAST(" + ref + " AS TEXT)"
	}
	return ref
}

func (s *session) Length(ref string, _ db.Column) string { return "octet_length(" + ref + ")" }

func (s *session) Digits(ref string) string {
	return fmt.Sprintf("CASE WHEN %[1]s <> '' AND %[1]s NOT GLOB '*[^0-9]*' THEN CAST(%[1]s AS INTEGER) END", ref)
}

func (s *session) Exactly(ref string) string { return ref + " COLLATE BINARY" }

// ISO completes the offsets +02 and +0200, which datetime does not read.
func (s *session) ISO(ref string) portable.ISO {
	moment := fmt.Sprintf("COALESCE(datetime(%[1]s), CASE WHEN %[1]s GLOB '*:*[+-][0-9][0-9]' THEN datetime(%[1]s || ':00') "+
		"WHEN %[1]s GLOB '*:*[+-][0-9][0-9][0-9][0-9]' THEN datetime(substr(%[1]s, 1, length(%[1]s) - 2) || ':' || substr(%[1]s, -2)) END)", ref)
	return portable.ISO{
		Valid: fmt.Sprintf("%[1]s GLOB '[1-9]???-*' AND date(substr(%[1]s, 1, 10), '+0 days') IS substr(%[1]s, 1, 10) AND %s IS NOT NULL", ref, moment),
		Zoned: "substr(" + ref + ", 17) GLOB '*[Z+-]*'",
		Local: moment,
		UTC:   moment,
	}
}

func (s *session) HasPath(q *portable.Q, ref string, f db.Field) string {
	path := q.Arg(portable.JSONPath(f.Path))
	test := "json_type(" + ref + ", " + path + ") IS NOT NULL"
	if f.Replacement != nil {
		test = "json_extract(" + ref + ", " + path + ") <> " + q.Arg(*f.Replacement)
	}
	return "CASE WHEN json_valid(" + ref + ") THEN " + test + " END = 1"
}

func (s *session) HasBuried(q *portable.Q, ref string, f db.Field) string {
	return "housekeep_buried(CAST(" + ref + " AS TEXT), " + portable.List(f.Path, func(key string) string { return q.Arg(key) }) + ")"
}

// SQLite's paths have no wildcard with which to look inside arrays.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("housekeep_buried", -1, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		text, _ := args[0].(string)
		var doc any
		if json.Unmarshal([]byte(text), &doc) != nil {
			return strings.Contains(text, fmt.Sprint(args[len(args)-1])), nil
		}
		return buried(doc, args[1:], false), nil
	})
}

func buried(doc any, path []driver.Value, inArray bool) bool {
	if len(path) == 0 {
		return inArray
	}
	switch doc := doc.(type) {
	case []any:
		return slices.ContainsFunc(doc, func(item any) bool { return buried(item, path, true) })
	case map[string]any:
		value, ok := doc[fmt.Sprint(path[0])]
		return ok && buried(value, path[1:], inArray)
	}
	return false
}

func (s *session) OwnType(class db.Class) string {
	if class == db.Instant {
		return "timestamp"
	}
	return "text"
}

func (s *session) CopyDDL(q *portable.Q, ddl db.DDL, columns []string) []string {
	return s.IndexedCopy(q, ddl, columns)
}
