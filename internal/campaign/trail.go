package campaign

import (
	"fmt"
	"strings"
)

// trail is a field to which each edit adds a token and a space. A request cannot tell
// whose edits it carries, since a shared one has a single context and a single key.
type trail string

// sign adds a token that no other run of any function has.
func (o *op) sign(t trail) trail {
	o.signatures++
	return t + trail(fmt.Sprintf("%s/%d ", o.name, o.signatures))
}

func (t trail) tokens() []string { return strings.Fields(string(t)) }

func ownerOf(token string) string {
	name, _, _ := strings.Cut(token, "/")
	return name
}

func (t trail) editsBy(o *op) int { return strings.Count(" "+string(t), " "+o.name+"/") }

func (t trail) grewFrom(earlier trail) bool { return strings.HasPrefix(string(t), string(earlier)) }
