// Package api holds Ablo's wire types and a request builder for each operation,
// generated from the OpenAPI document in this directory.
//
// Most programs want package ablo, which adds idempotency keys, retries, errors
// and paging. To keep the first two while calling an operation from here, pass
// an *ablo.Client to [WithHTTPClient].
//
// The builders (NewGetModelRowRequest and the like) take a server URL that ends
// in a slash, such as "https://api.abloatai.com/api/". They escape path
// parameters but do not check them: "", "." and ".." reach another route.
//
// A null string or time decodes to its zero value. Numbers are pointers where
// zero and absent differ, and the user's own JSON is a [encoding/json.RawMessage].
package api
