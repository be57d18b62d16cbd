package reconcile

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/housekeep-sql/housekeep/internal/db"
	"github.com/housekeep-sql/housekeep/internal/job"
	"github.com/housekeep-sql/housekeep/internal/keys"
	"github.com/housekeep-sql/housekeep/internal/words"
	"github.com/housekeep-sql/housekeep/result"
)

// findings are the rows to act on.
type findings struct {
	orphans selection
	// returned are the tagged rows whose keys the source has again.
	returned selection
}

func (r *reconciler) compare(ctx context.Context) (findings, error) {
	if r.joinable() {
		return r.join(ctx)
	}
	meter := r.v.Progress.Start("compare "+r.step.Table, r.rows.Table.Rows+r.src.Rows.Table.Rows)
	defer meter.Stop()
	if r.src.Log != nil && r.tag == nil && r.codec.Askable(keys.Source) && !r.codec.Loose(keys.Warehouse) {
		return r.fromLog(ctx, meter)
	}
	sets, err := r.read(ctx, meter)
	if err != nil {
		return findings{}, err
	}
	diff, err := keys.Compare(ctx, sets)
	if err == nil && r.codec.Loose(keys.Warehouse) {
		diff, err = r.loosely(ctx, sets, diff)
	}
	if err == nil {
		err = r.trustKeys(sets, diff)
	}
	if err == nil && r.src.Log != nil {
		diff.Missing, err = r.logged(ctx, meter, func(set *keys.Set) error { return refill(set, diff.Missing) })
	}
	if err != nil {
		return findings{}, err
	}
	r.tally(sets.Missing)
	if r.count.SourceOnly = diff.SourceOnly; sets.Found != nil {
		r.tally(sets.Found)
		r.tag.earlier = sets.Found.Readable() - diff.Found.Rows
	}
	return findings{listed(diff.Missing), listed(diff.Found)}, nil
}

func (r *reconciler) tally(set *keys.Set) {
	r.count.Rows, r.count.Null, r.count.Unreadable = r.count.Rows+set.Rows, r.count.Null+set.Null, r.count.Unreadable+set.Unreadable
}

func fill(ctx context.Context, set *keys.Set, from db.Source, rows db.Rows, columns []db.Column, meter job.Meter) error {
	for block, err := range from.Scan(ctx, rows, columns) {
		if err == nil {
			err = set.Add(block)
		}
		if err != nil {
			return err
		}
		meter.Add(int64(block.Rows))
	}
	return nil
}

func refill(set *keys.Set, list *keys.List) error {
	for items, err := range list.Chunks(maxBatch) {
		for _, item := range items {
			for range item.Rows {
				err = cmp.Or(err, set.AddKey(item.Key))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read takes both sides at once if asking the source again can find a row that
// arrived meanwhile. Otherwise the source is read last, and so has every such row.
func (r *reconciler) read(ctx context.Context, meter job.Meter) (keys.Sets, error) {
	sets := keys.Sets{Source: r.store.NewSet(r.codec, keys.Source, r.codec.Loose(keys.Warehouse)), Missing: r.store.NewSet(r.codec, keys.Warehouse, true)}
	if r.tag != nil {
		sets.Found = r.store.NewSet(r.codec, keys.Warehouse, true)
	}
	g, ctx := errgroup.WithContext(ctx)
	warehouseRead := make(chan struct{})
	g.Go(func() error {
		defer close(warehouseRead)
		if err := fill(ctx, sets.Missing, r.v.DB, r.fresh(), r.key, meter); err != nil || r.tag == nil {
			return err
		}
		return fill(ctx, sets.Found, r.v.DB, r.rows.And(r.tag.set), r.key, meter)
	})
	g.Go(func() error {
		if !r.codec.Askable(keys.Source) {
			<-warehouseRead
			if err := r.caughtUp(ctx); err != nil {
				return err
			}
		}
		return r.src.Blame(fill(ctx, sets.Source, r.src, r.src.Rows, r.src.Key, meter))
	})
	return sets, g.Wait()
}

// trustKeys refuses where a live row's key could have been misread.
func (r *reconciler) trustKeys(sets keys.Sets, diff keys.Diff) error {
	if diff.Missing.Rows == 0 {
		return nil
	}
	if sets.Source.Rows == sets.Source.Null {
		if err := r.emptySource(); err != nil {
			return err
		}
	}
	if column := cmp.Or(sets.Source.Rounded, sets.Missing.Rounded); column != "" {
		err := r.v.Risk(r.step, result.GuardKeyTypes, "%s has more digits on one side than the other can hold, so a load may have rounded the key; compare with a view that rounds it the same way", column)
		if err != nil {
			return err
		}
	}
	if n := sets.Source.Unreadable; n > 0 && slices.ContainsFunc(r.src.Key, func(c db.Column) bool { return c.Class == db.Text }) {
		return r.v.Risk(r.step, result.GuardKeyTypes, "%s has %s that cannot be read as the warehouse's %s, and that may be live rows written another way; correct or filter them",
			r.src.Name, words.Count(n, "key"), db.List(r.key))
	}
	return nil
}

// loosely spares the keys that the warehouse's own collation matches with one of the source's.
func (r *reconciler) loosely(ctx context.Context, sets keys.Sets, diff keys.Diff) (keys.Diff, error) {
	if diff.Missing.Rows == 0 && r.tag == nil {
		return diff, nil
	}
	sets.Also = r.store.NewSet(r.codec, keys.Warehouse, false)
	like := func(spellings []db.Key) db.Rows { return r.rows.And(db.In{Columns: r.key, Keys: spellings}) }
	for items, err := range diff.Extra.Chunks(maxBatch) {
		if err == nil {
			translated, _ := r.translate(keys.Of(items), keys.Source)
			err = fill(ctx, sets.Also, r.v.DB, like(translated), r.key, job.Unseen{})
		}
		if err != nil {
			return diff, err
		}
	}
	// Rows may also match a source key that has its exact twin in the warehouse.
	for items, err := range diff.Missing.Chunks(maxBatch) {
		if err == nil && r.rows.Table.IsUnique(r.key) {
			break
		}
		var twins []db.Key
		if err == nil {
			twins, err = r.twins(ctx, like(keys.Of(items)), items)
		}
		for chunk := range slices.Chunk(twins, maxBatch) {
			err = cmp.Or(err, fill(ctx, sets.Also, r.v.DB, like(chunk), r.key, job.Unseen{}))
		}
		if err != nil {
			return diff, err
		}
	}
	if sets.Also.Rows == 0 {
		return diff, nil
	}
	return keys.Compare(ctx, sets)
}

// twins lists the other keys among the rows that the source does have.
func (r *reconciler) twins(ctx context.Context, rows db.Rows, absent []keys.Item) ([]db.Key, error) {
	seen := map[string]bool{}
	for _, item := range absent {
		seen[string(item.Key)] = true
	}
	var others, twins []db.Key
	for block, err := range r.v.DB.Scan(ctx, rows, r.key) {
		if err != nil {
			return nil, err
		}
		for _, key := range block.Keys() {
			if !seen[string(key)] {
				seen[string(key)], others = true, append(others, key)
			}
		}
	}
	present, err := r.present(ctx, others)
	for i := range present {
		// A source that cannot be asked gets the benefit of the doubt.
		if present[i] || !r.codec.Askable(keys.Source) || r.src.Exported != nil {
			twins = append(twins, others[i])
		}
	}
	return twins, err
}

// fromLog never reads the source's table: it only asks it about the keys in its delete log.
func (r *reconciler) fromLog(ctx context.Context, meter job.Meter) (findings, error) {
	list, err := r.logged(ctx, meter, func(set *keys.Set) error {
		defer r.tally(set)
		return fill(ctx, set, r.v.DB, r.rows, r.key, meter)
	})
	if err != nil || list.Rows == 0 {
		return findings{orphans: listed(list)}, err
	}
	some, err := r.src.Reader.Exists(ctx, r.src.Rows)
	if err = r.src.Blame(err); err == nil && !some {
		err = r.emptySource()
	}
	return findings{orphans: listed(list)}, err
}

// logged lists the candidates that the source's delete log names.
func (r *reconciler) logged(ctx context.Context, meter job.Meter, candidates func(*keys.Set) error) (*keys.List, error) {
	codec, err := r.codecFor(r.src.Log.Key)
	if err != nil {
		return nil, err
	}
	sets := keys.Sets{Source: r.store.NewSet(codec, keys.Source, false), Found: r.store.NewSet(codec, keys.Warehouse, true)}
	if err := r.src.Blame(fill(ctx, sets.Source, r.src, r.src.Log.Rows, r.src.Log.Key, meter)); err != nil {
		return nil, err
	}
	if err := candidates(sets.Found); err != nil {
		return nil, err
	}
	diff, err := keys.Compare(ctx, sets)
	return diff.Found, err
}
