package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// A report collects the rows of the tables.
type report struct {
	work                 string // the name under which rows are added
	goals, times, allocs [][]string
	met                  int
}

func (r *report) goal(goal, measured string, met bool) {
	verdict := "**missed**"
	if met {
		verdict = "met"
		r.met++
	}
	r.goals = append(r.goals, []string{r.work, goal, measured, verdict})
}

// faster records whether ours is factor times as fast as the fastest of peers.
func (r *report) faster(costs []cost, factor float64, than string, peers ...int) {
	best := fastest(costs, peers)
	ratio := costs[best].nanos / costs[ours].nanos
	r.goal(fmt.Sprintf("%gx %s", factor, than), fmt.Sprintf("%.2fx %s", ratio, clientNames[best]), ratio >= factor)
}

func fastest(costs []cost, among []int) int {
	best := among[0]
	for _, i := range among {
		if costs[i].nanos < costs[best].nanos {
			best = i
		}
	}
	return best
}

func (r *report) costs(costs []cost) {
	timeRow, allocRow := []string{r.work}, []string{r.work}
	for i, c := range costs {
		cell := fmt.Sprintf("%.1f", c.nanos/1e3)
		if i != ours {
			cell += fmt.Sprintf(" (%.2fx)", c.nanos/costs[ours].nanos)
		}
		timeRow = append(timeRow, cell)
		allocRow = append(allocRow, fmt.Sprintf("%.0f / %.1f", c.allocs, c.bytes/1e3))
	}
	r.times, r.allocs = append(r.times, timeRow), append(r.allocs, allocRow)
}

func (r *report) print(out io.Writer) {
	byClient := slices.Concat([]string{"Work"}, clientNames)
	printTable(out, fmt.Sprintf("Goals: %d of %d met", r.met, len(r.goals)), []string{"Work", "Goal", "Measured", "Result"}, r.goals)
	printTable(out, "Microseconds a call (and as a multiple of surewrite's)", byClient, r.times)
	printTable(out, "Allocations / kB a call", byClient, r.allocs)
}

func printTable(out io.Writer, title string, head []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\n", title)
	for _, row := range slices.Concat([][]string{head, slices.Repeat([]string{"---"}, len(head))}, rows) {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}
