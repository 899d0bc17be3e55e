package transfer

import (
	"bufio"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"io"
	"iter"
	"math"
	"os"
	"slices"
)

// record is a checked row, with the line of the file on which it starts.
type record struct {
	line int
	id   string // empty if the row has none
	data json.RawMessage
}

// storedRecord is a record with the exported fields that gob needs.
type storedRecord struct {
	Line int
	ID   string
	Data []byte
}

// spool keeps checked rows in a temporary file. What is written is then what
// was checked, even if the input is a pipe or is edited meanwhile.
type spool struct {
	file    *os.File
	buffer  *bufio.Writer
	encoder *gob.Encoder
	count   int

	seed     maphash.Seed
	idHashes []uint64
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "surewrite-import-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, not even a killed run leaves rows behind.
	_ = os.Remove(file.Name())
	buffer := bufio.NewWriter(file)
	return &spool{file: file, buffer: buffer, encoder: gob.NewEncoder(buffer), seed: maphash.MakeSeed()}, nil
}

func (s *spool) discard() {
	_ = s.file.Close()
	_ = os.Remove(s.file.Name())
}

func (s *spool) add(row record) error {
	s.count++
	if row.id != "" {
		s.idHashes = append(s.idHashes, maphash.String(s.seed, row.id))
	}
	return s.encoder.Encode(storedRecord{row.line, row.id, row.data})
}

// all starts at the first row each time.
func (s *spool) all() iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		if err := s.buffer.Flush(); err != nil {
			yield(record{}, err)
			return
		}
		decoder := gob.NewDecoder(io.NewSectionReader(s.file, 0, math.MaxInt64))
		for range s.count {
			var row storedRecord
			err := decoder.Decode(&row)
			if !yield(record{row.Line, row.ID, row.Data}, err) || err != nil {
				return
			}
		}
	}
}

// checkIDs refuses an id that two rows have. Only ids whose hashes meet are held in memory.
func (s *spool) checkIDs() error {
	hashes := s.idHashes
	slices.Sort(hashes)
	var repeated []uint64
	for i := 1; i < len(hashes); i++ {
		if hashes[i] == hashes[i-1] {
			repeated = append(repeated, hashes[i])
		}
	}
	if len(repeated) == 0 {
		return nil
	}
	lines := map[string]int{}
	for row, err := range s.all() {
		if err != nil {
			return err
		}
		if first, seen := lines[row.id]; seen {
			return fmt.Errorf("line %d: the id %q is also on line %d", row.line, row.id, first)
		}
		if _, suspect := slices.BinarySearch(repeated, maphash.String(s.seed, row.id)); suspect {
			lines[row.id] = row.line
		}
	}
	return nil
}

// hasID reports whether a row has this id. It may be called once checkIDs has sorted the hashes.
func (s *spool) hasID(id string) bool {
	_, found := slices.BinarySearch(s.idHashes, maphash.String(s.seed, id))
	return found
}

// lineOf returns the line of a row, counting both from 1.
func (s *spool) lineOf(number int) (line int) {
	for row, err := range s.all() {
		if err != nil {
			break
		}
		line = row.line
		number--
		if number == 0 {
			break
		}
	}
	return line
}
