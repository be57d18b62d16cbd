package archive

import (
	"bytes"
	"encoding/json"
	"slices"
)

// withoutField removes a field from a document, or replaces its value, also
// inside arrays. Other values keep their text and their order. A broken document that
// mentions the field is emptied, because nothing shows where the field ends.
func withoutField(document []byte, path []string, set *string) (_ []byte, found bool) {
	if !json.Valid(document) {
		return []byte("{}"), bytes.Contains(document, []byte(path[len(path)-1]))
	}
	return editField(document, path, set)
}

func editField(document []byte, path []string, set *string) (_ []byte, found bool) {
	d := json.NewDecoder(bytes.NewReader(document))
	d.UseNumber()
	token, _ := d.Token()
	opening, nested := token.(json.Delim)
	if !nested {
		return document, false
	}
	out := slices.Clone(document[:d.InputOffset()])
	for kept := 0; d.More(); {
		// A member runs from the end of the one before, so it has the comma.
		start, rest := len(bytes.TrimRight(document[:d.InputOffset()], " \t\r\n")), path
		matches := true
		if opening == '{' {
			key, _ := d.Token()
			matches, rest = key == path[0], path[1:]
		}
		var value json.RawMessage
		_ = d.Decode(&value) // the document is valid
		lead, changed := document[start:int(d.InputOffset())-len(value)], false
		switch {
		case !matches:
		case len(rest) > 0:
			value, changed = editField(value, rest, set)
		case set == nil:
			found = true
			continue
		case string(value) != "null":
			var text string
			if changed = json.Unmarshal(value, &text) != nil || text != *set; changed {
				value, _ = json.Marshal(*set)
			}
		}
		if kept++; kept == 1 {
			lead = bytes.TrimLeft(lead, ", \t\r\n")
		}
		out, found = append(append(out, lead...), value...), found || changed
	}
	if !found {
		return document, false
	}
	return append(out, document[d.InputOffset():]...), true
}
