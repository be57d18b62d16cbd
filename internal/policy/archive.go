package policy

import (
	"errors"
	"slices"
)

// Archive says where archived rows go, and for how long.
type Archive struct {
	// URL is a folder or an S3 URL.
	URL Connection
	// Keep is nil or forever for files that stay.
	Keep *Duration
}

// Archives reports whether the rule's rows are archived before they go.
func (r Retention) Archives() bool { return r.Archive != nil && *r.Archive }

// readArchive runs before the rules are read, since they depend on it.
func (l loader) readArchive(root *node) error {
	i := slices.IndexFunc(root.keys, func(k *node) bool { return k.text == "archive" })
	if i < 0 {
		return nil
	}
	err := fields{"url": l.connection(&l.Archive.URL), "keep": optional(&l.Archive.Keep, l.age)}.decode(root.items[i])
	switch {
	case root.items[i].shape != mapping || err == nil && l.Archive.URL.IsZero():
		return errors.New(`needs a url, as in archive: {url: "s3://bucket/prefix"} or archive: {url: ./archive}`)
	case err == nil && l.Archive.Keep != nil && l.Archive.Keep.IsZero():
		return errors.New("a keep of no time would remove each file as soon as it is written; give a longer one")
	}
	return err
}

// archived reads a rule's archive key.
func (l loader) archived(into *bool) decoder {
	return func(n *node) error {
		err := value(into, boolean)(n)
		if err == nil && *into && l.Archive.URL.IsZero() {
			return errors.New(`the policy does not say where; add a line such as archive: {url: ./archive} at its top level`)
		}
		return err
	}
}
