package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/housekeep-sql/housekeep/dialects/internal/portable"
	"github.com/housekeep-sql/housekeep/internal/db"
)

// version hashes where a row version lies and which transaction wrote it. No update leaves both as they were.
func version(q *portable.Q, t *db.Table) string {
	return fmt.Sprintf("hashtidextended(%[1]s.ctid, %[1]s.xmin::text::bigint # (%[1]s.tableoid::bigint << 32))", q.Alias(t))
}

// Export needs no hash of the values, so neither it nor Take has to read them twice.
func (s *session) Export(ctx context.Context, e db.Export, emit func(db.Block) error) (receipt db.Receipt, err error) {
	q, t := s.NewQ(), e.Rows.Table
	where := q.Where(e.Rows)
	for _, from := range s.From(q, e.Rows) {
		var part db.Receipt
		if emit == nil {
			part, err = s.receipt(ctx, q, "WITH versions (hash) AS (SELECT "+version(q, t)+" FROM "+from+where+")")
		} else {
			part, err = s.export(ctx, q, e, from+where, emit)
		}
		if receipt.Add(part); err != nil {
			break
		}
	}
	return receipt, err
}

func (s *session) Take(ctx context.Context, e db.Export) (db.Receipt, error) {
	q := s.NewQ()
	return s.receipt(ctx, q, "WITH versions (hash) AS ("+s.change(q, db.Change{Verb: db.Delete, Rows: e.Rows})+" RETURNING "+version(q, e.Rows.Table)+")")
}

func (s *session) receipt(ctx context.Context, q *portable.Q, with string) (r db.Receipt, err error) {
	var digest int64
	err = s.One(ctx, q, with+" SELECT count(*), COALESCE(bit_xor(hash), 0) FROM versions", &r.Rows, &digest)
	r.Digest = uint64(digest)
	return r, err
}

func (s *session) export(ctx context.Context, q *portable.Q, e db.Export, from string, emit func(db.Block) error) (receipt db.Receipt, err error) {
	const textual, binary = 0, 1
	t := e.Rows.Table
	selected, formats := version(q, t), []int16{binary}
	for _, c := range e.Columns {
		switch ref := q.Ref(t, c); c.Class {
		case db.Integer, db.Bool, db.UUID, db.Binary:
			selected, formats = selected+", "+s.Read(ref, c), append(formats, binary)
		default:
			selected, formats = selected+", "+ref, append(formats, textual)
		}
	}
	for _, test := range e.Tests {
		selected, formats = selected+", ("+q.Test(t, test)+")::bigint", append(formats, binary)
	}
	text, args := q.Final("SELECT " + selected + " FROM " + from)
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = fmt.Append([]byte{}, arg)
	}
	err = s.Around(ctx, func(ctx context.Context) error {
		// Every setting reads this style back the same.
		if err := s.DoAll(ctx, nil, "SET LOCAL IntervalStyle = postgres"); err != nil {
			return err
		}
		return s.native(func(conn *pgx.Conn) error {
			reader := conn.PgConn().ExecParams(ctx, text, params, nil, nil, formats)
			receipt, err = packVersions(reader, e, emit)
			_, closeErr := reader.Close()
			return errors.Join(closeErr, err)
		})
	})
	return receipt, s.Clean(ctx, err)
}

func packVersions(reader *pgconn.ResultReader, e db.Export, emit func(db.Block) error) (receipt db.Receipt, err error) {
	const blockBytes = 256 << 10
	block, size := db.Block{Columns: make([]db.Vector, len(e.Columns)+len(e.Tests))}, 0
	for reader.NextRow() {
		row := reader.Values()
		receipt.Rows, receipt.Digest = receipt.Rows+1, receipt.Digest^uint64(db.Value(row[0]).Int())
		for i, v := range row[1:] {
			if size += 4 + len(v); v == nil {
				block.Columns[i] = block.Columns[i].AppendNull()
				continue
			}
			if i < len(e.Columns) && e.Columns[i].Class == db.Instant {
				v = bytes.TrimSuffix(v, []byte("+00"))
			}
			block.Columns[i] = block.Columns[i].Append(v)
		}
		if block.Rows++; size < blockBytes {
			continue
		}
		if err := emit(block); err != nil {
			return receipt, err
		}
		block.Rows, size = 0, 0
		for i := range block.Columns {
			block.Columns[i] = block.Columns[i][:0]
		}
	}
	if block.Rows > 0 {
		err = emit(block)
	}
	return receipt, err
}

func (s *session) Carried(q *portable.Q, c db.Column, v db.Value) string { return q.Arg(text(c, v)) }

// Imported leaves text to the assignment, which refuses what a cast would cut.
// A condition sees the types that an audit copy would have.
func (s *session) Imported(ref string, c db.Column, stored bool) string {
	switch {
	case !stored && c.Class != db.Text:
		return ref + "::" + c.CopyType
	case !stored:
		return ref + "::" + bare(c)
	case c.Class == db.Text:
		return ref
	}
	return ref + "::" + c.Type
}

func (s *session) Insert(ctx context.Context, into db.Name, to []db.Column, rows db.Given) (int64, error) {
	return s.InsertWith(ctx, into, to, rows, "OVERRIDING SYSTEM VALUE ")
}
