package page

import (
	"maps"
	"net/url"
	"strconv"
)

// address is the path and query of the page that is shown.
type address struct {
	path string
	url.Values
}

// With links to a section of the same page with some parameters, given as names and values, changed. An empty value removes one.
func (a address) With(section string, changes ...string) string {
	query := url.Values{}
	maps.Copy(query, a.Values)
	for i := 0; i < len(changes); i += 2 {
		query.Set(changes[i], changes[i+1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return values[0] == "" })
	return (&url.URL{Path: a.path, RawQuery: query.Encode(), Fragment: section}).String()
}

// IsOverview reports whether this is the front page.
func (a address) IsOverview() bool { return a.path == "/" }

// number reads a parameter that counts something. A missing or malformed one is 0.
func (a address) number(name string) int {
	n, _ := strconv.Atoi(a.Get(name))
	return max(0, n)
}

func rowLink(branch, model, id string) string {
	return address{path: "/row"}.With("", "branch", branch, "model", model, "id", id)
}

// pager is the links to the pages around a part of a list. They are empty where there is no such page.
type pager struct {
	Previous, Next     string
	First, Last, Total int // counted from 1
}

// pageOf chooses the part of a list to show. The parameter named after the section says how many items to skip.
func (a address) pageOf(section string, total, size int) (start, end int, p pager) {
	start = min(a.number(section), max(0, total-1)/size*size)
	end = min(start+size, total)
	p = pager{First: start + 1, Last: end, Total: total}
	if start > 0 {
		p.Previous = a.With(section, section, strconv.Itoa(max(0, start-size)))
	}
	if end < total {
		p.Next = a.With(section, section, strconv.Itoa(end))
	}
	return start, end, p
}

// pageBack chooses the part of a growing list to show, newest first. The parameter named after the
// section counts from the oldest item, so that an older page stands still while the list grows.
func (a address) pageBack(section string, total, size int) (start, end int, p pager) {
	end = total
	if n := a.number(section); n > 0 {
		end = min(n, total)
	}
	start = max(0, end-size)
	p = pager{First: total - end + 1, Last: total - start, Total: total}
	if end+size < total {
		p.Previous = a.With(section, section, strconv.Itoa(end+size))
	} else if end < total {
		p.Previous = a.With(section, section, "")
	}
	if start > 0 {
		p.Next = a.With(section, section, strconv.Itoa(start))
	}
	return start, end, p
}
