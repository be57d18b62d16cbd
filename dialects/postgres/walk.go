package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// heap is the sizes in pages of a table's files, smallest first. A range of
// ctid covers the same pages of each.
type heap []int64

func (s *session) heap(ctx context.Context, t *db.Table) (h heap, err error) {
	q := s.NewQ()
	// Asked by name, so that a partition made since the table was described is covered too.
	err = s.Each(ctx, q, fmt.Sprintf(`SELECT COALESCE(pg_relation_size(id), 0) / current_setting('block_size')::int
		FROM (SELECT %[1]s::regclass UNION SELECT relid FROM pg_partition_tree(%[1]s::regclass)) AS t (id) ORDER BY 1`, q.Arg(q.Name(t.Name))),
		func(row db.Scanner) error {
			h = append(h, 0)
			return row.Scan(&h[len(h)-1])
		})
	return h, err
}

func (h heap) end() int64 { return h[len(h)-1] }

// after is where a range that starts at from has covered about so many pages.
func (h heap) after(from, pages int64) int64 {
	ended, _ := slices.BinarySearch(h, from+1)
	return from + max(1, pages/int64(max(1, len(h)-ended)))
}

func window(from, to int64) db.Pred {
	return db.Window{From: fmt.Sprintf("(%d,0)", from), To: fmt.Sprintf("(%d,0)", to)}
}

// Walk goes by ranges of pages, which need no key and are read in order. Where
// few rows qualify, one query first finds the pages that hold them.
func (s *session) Walk(ctx context.Context, rows db.Rows) (db.Walker, error) {
	h, err := s.heap(ctx, rows.Table)
	if err != nil {
		return nil, err
	}
	if len(h) == 1 {
		all, err := s.estimate(ctx, db.Rows{Table: rows.Table})
		if err != nil {
			return nil, err
		}
		if some, err := s.estimate(ctx, rows); err != nil || some*10 > all {
			return &evenWalker{end: h.end(), perPage: max(1, all/max(1, h.end()))}, err
		}
	}
	const maxStretches = 200_000
	w := &foundWalker{width: h.end()/maxStretches + 1}
	q := s.NewQ()
	err = s.Each(ctx, q, fmt.Sprintf("SELECT (%s.ctid::text::point)[0]::bigint / %d, count(*) FROM %s%s GROUP BY 1 ORDER BY 1",
		q.Alias(rows.Table), w.width, q.Target(rows.Table), q.Where(rows)), func(row db.Scanner) error {
		var st stretch
		err := row.Scan(&st.at, &st.rows)
		w.left = append(w.left, st)
		return err
	})
	return w, err
}

func (s *session) estimate(ctx context.Context, rows db.Rows) (int64, error) {
	q := s.NewQ()
	var text []byte
	if err := s.One(ctx, q, "EXPLAIN (FORMAT JSON) SELECT FROM "+q.Target(rows.Table)+q.Where(rows), &text); err != nil {
		return 0, err
	}
	var plans [1]struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	err := json.Unmarshal(text, &plans)
	return int64(plans[0].Plan.Rows), err
}

type evenWalker struct{ from, to, end, perPage int64 }

func (w *evenWalker) Window(_ context.Context, n int) (db.Pred, error) {
	if w.from >= w.end {
		return nil, nil
	}
	w.to = w.from + max(1, int64(n)/w.perPage)
	return window(w.from, w.to), nil
}

func (w *evenWalker) Advance(int64) { w.from = w.to }

// stretch is a run of pages that holds rows to change.
type stretch struct{ at, rows int64 }

type foundWalker struct {
	width int64
	left  []stretch
	taken int
}

func (w *foundWalker) Window(_ context.Context, n int) (db.Pred, error) {
	// The pages between two stretches may be read while locks are held.
	const maxPages = 16_384
	if len(w.left) == 0 {
		return nil, nil
	}
	first, rows := w.left[0].at, w.left[0].rows
	for w.taken = 1; w.taken < len(w.left); w.taken++ {
		next := w.left[w.taken]
		if rows += next.rows; rows > int64(n) || (next.at-first)*w.width > maxPages {
			break
		}
	}
	return window(first*w.width, (w.left[w.taken-1].at+1)*w.width), nil
}

func (w *foundWalker) Advance(int64) { w.left = w.left[w.taken:] }
