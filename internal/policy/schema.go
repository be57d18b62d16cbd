package policy

import _ "embed"

// JSONSchema describes the policy file to editors. A test holds it to the keys that Load takes.
//
//go:embed schema.json
var JSONSchema string
