package page

import "regexp"

// issuedKeys match, in HTML, the keys and secrets that the simulators hand out, even when escaped or cut short.
// Each starts with fixed text, which makes it quick to look for, and captures what may stay.
var issuedKeys = []*regexp.Regexp{
	regexp.MustCompile(`(k_)(?:ablotest|minted_[0-9a-f]{8}[0-9a-f…-]*)`),
	regexp.MustCompile(`(pw_test_)\w+`),
	regexp.MustCompile(`(whsec_)(?:[\w/=%]|&#43;)+`),
}

// hideKeys covers a key that a program has put in a row, a path or a description.
// The page is given no Authorization header and no successful reply, so keys reach it in no other way.
func hideKeys(html []byte) []byte {
	for _, key := range issuedKeys {
		html = key.ReplaceAll(html, []byte("${1}[hidden]"))
	}
	return html
}
