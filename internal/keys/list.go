package keys

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/housekeep-sql/housekeep/internal/db"
)

// Item is a key as the database spelled it, and the number of rows that have it.
type Item struct {
	Key  db.Key
	Rows int64
}

// Of lists the items' keys.
func Of(items []Item) []db.Key {
	keys := make([]db.Key, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	return keys
}

// List is a sequence of distinct keys, on disk if it is long.
type List struct {
	// Keys and Rows are its totals.
	Keys, Rows int64
	store      *Store
	items      stream
}

// NewList is empty.
func (s *Store) NewList() *List { return &List{store: s} }

// Append copies the item.
func (l *List) Append(item Item) error {
	l.Keys, l.Rows = l.Keys+1, l.Rows+item.Rows
	l.items.tail = binary.AppendUvarint(append(binary.AppendUvarint(l.items.tail, uint64(len(item.Key))), item.Key...), uint64(item.Rows))
	return l.items.spill(l.store)
}

// Cursor reads a list from its start.
type Cursor struct {
	list *List
	next int
	rest []byte
}

// Cursor starts reading.
func (l *List) Cursor() *Cursor { return &Cursor{list: l} }

// Next returns an item without a key at the end. Items stay valid.
func (c *Cursor) Next() (item Item, err error) {
	for len(c.rest) == 0 {
		if c.next == c.list.items.chunks() {
			return item, nil
		}
		if c.rest, err = c.list.items.chunk(c.list.store, c.next, new([]byte)); err != nil {
			return item, err
		}
		c.next++
	}
	item.Key, c.rest = cut(c.rest)
	rows, n := binary.Uvarint(c.rest)
	item.Rows, c.rest = int64(rows), c.rest[n:]
	return item, nil
}

// Fill appends items until there are n, or the list ends.
func (c *Cursor) Fill(items []Item, n int) ([]Item, error) {
	for len(items) < n {
		item, err := c.Next()
		if item.Key == nil {
			return items, err
		}
		items = append(items, item)
	}
	return items, nil
}

// Chunks reads the list n items at a time.
func (l *List) Chunks(n int) iter.Seq2[[]Item, error] {
	return func(yield func([]Item, error) bool) {
		for c := l.Cursor(); ; {
			items, err := c.Fill(nil, n)
			if err == nil && items == nil || !yield(items, err) || err != nil {
				return
			}
		}
	}
}

// Filter lists the items for which keep, given n at a time, answers true.
func (l *List) Filter(n int, keep func([]Item) ([]bool, error)) (*List, error) {
	kept := l.store.NewList()
	for items, err := range l.Chunks(n) {
		var answers []bool
		if err == nil {
			answers, err = keep(items)
		}
		for i := 0; err == nil && i < len(items); i++ {
			if answers[i] {
				err = kept.Append(items[i])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// order goes by the bytes of each value, which for most keys is the order of
// their index. Neighbours in a batch are then neighbours on disk.
type order []db.Column

func (o order) compare(a, b db.Key) int {
	for i := range o {
		var x, y db.Value
		x, a = a.Next()
		y, b = b.Next()
		if len(x) != len(y) && o[i].Class == db.Decimal {
			return len(x) - len(y)
		}
		if c := bytes.Compare(x, y); c != 0 {
			return c
		}
	}
	return 0
}

// gathered is one part's findings, in memory.
type gathered struct {
	bytes []byte
	items []Item
}

func (g *gathered) add(key db.Key) {
	if n := len(g.items); n > 0 && bytes.Equal(g.items[n-1].Key, key) {
		g.items[n-1].Rows++
		return
	}
	if cap(g.bytes)-len(g.bytes) < len(key) {
		g.bytes = make([]byte, 0, max(4*chunkBytes, len(key)))
	}
	g.bytes = append(g.bytes, key...)
	g.items = append(g.items, Item{g.bytes[len(g.bytes)-len(key):], 1})
}

// sorted empties g into a list.
func (g *gathered) sorted(s *Store, o order) (*List, error) {
	slices.SortFunc(g.items, func(a, b Item) int { return o.compare(a.Key, b.Key) })
	l := s.NewList()
	for i, item := range g.items {
		if i+1 < len(g.items) && bytes.Equal(g.items[i+1].Key, item.Key) {
			g.items[i+1].Rows += item.Rows
		} else if err := l.Append(item); err != nil {
			return nil, err
		}
	}
	g.items = g.items[:0]
	return l, nil
}

// merge joins sorted lists through a heap of their first items.
func merge(s *Store, o order, runs []*List) (*List, error) {
	type head struct {
		Item
		cursor *Cursor
	}
	var heads []*head
	for _, run := range runs {
		c := run.Cursor()
		if item, err := c.Next(); err != nil {
			return nil, err
		} else if item.Key != nil {
			heads = append(heads, &head{item, c})
		}
	}
	slices.SortFunc(heads, func(a, b *head) int { return o.compare(a.Key, b.Key) })
	merged := s.NewList()
	for len(heads) > 0 {
		least := heads[0]
		err := merged.Append(least.Item)
		if err == nil {
			least.Item, err = least.cursor.Next()
		}
		if err != nil {
			return nil, err
		}
		if least.Key == nil {
			heads[0], heads = heads[len(heads)-1], heads[:len(heads)-1]
		}
		for i, child := 0, 1; child < len(heads); i, child = child, 2*child+1 {
			if child+1 < len(heads) && o.compare(heads[child+1].Key, heads[child].Key) < 0 {
				child++
			}
			if o.compare(heads[i].Key, heads[child].Key) <= 0 {
				break
			}
			heads[i], heads[child] = heads[child], heads[i]
		}
	}
	return merged, nil
}
