package mint

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/uuid"
)

// Guess: Ablo takes a participant id of these characters, up to 160 of them. If not, the mint is refused.
const maxNameLength, maxHostLength = 40, 63

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// CheckName refuses a name that cannot go into a participant's id as it is.
func CheckName(name string) error {
	if name == "" || name != fit(name, maxNameLength) {
		return fmt.Errorf("WithName needs 1 to %d ASCII letters, digits, dots, hyphens or underscores, not %.80q", maxNameLength, name)
	}
	return nil
}

// newID returns an id that no other participant has, and that leads an operator to this process.
func newID(name string) string {
	if name == "" && len(os.Args) > 0 {
		name = fit(filepath.Base(os.Args[0]), maxNameLength)
	}
	host, _ := os.Hostname() // the id is unique without it
	return fmt.Sprintf("%s-%s-pid%d-%s", cmp.Or(name, "surewrite"), fit(host, maxHostLength), os.Getpid(), uuid.NewString())
}

func fit(text string, length int) string {
	text = notInNames.ReplaceAllString(text, "_")
	return text[:min(len(text), length)]
}
