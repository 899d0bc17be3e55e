package page

import (
	"net/http"
	"slices"

	"github.com/surewrite/surewrite/internal/peek"
)

// frame is what every page knows: its address, its branch, and the notices about other branches.
type frame struct {
	address
	Origin        string
	Branch        peek.Branch
	UnknownBranch bool          // the address names a branch that does not exist
	Written       []peek.Branch // the other live branches that have changes, newest first
}

// inFrame serves a page of the branch that the address names. An unknown
// branch gets only a notice, so that nobody takes the root's rows for its own.
func (s *server) inFrame(serve func(http.ResponseWriter, frame)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if f := s.frameOf(r); f.UnknownBranch {
			s.render(w, "only notices", f)
		} else {
			serve(w, f)
		}
	}
}

func (s *server) frameOf(r *http.Request) frame {
	f := frame{address: address{r.URL.Path, r.URL.Query()}, Origin: "http://" + r.Host}
	branches := s.ablo.Branches()
	chosen := slices.IndexFunc(branches, func(b peek.Branch) bool { return b.ID == f.Get("branch") })
	f.Branch, f.UnknownBranch = branches[max(0, chosen)], chosen < 0
	for _, b := range slices.Backward(branches[1:]) {
		if b.Changes > 0 && !b.Deleted && b.ID != f.Branch.ID {
			f.Written = append(f.Written, b)
		}
	}
	return f
}
