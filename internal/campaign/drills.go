package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
)

const (
	ticketModel  = "tickets"
	drillers     = 3
	turnsInDrill = 12
)

// drills are short stories on rows of their own, so that the rows show what each call did.
var drills = []move{
	{"Commit of another row under an ended claim", 2, (*worker).commitAfterClaimEnded},
	{"Write under a claim whose row has changed", 2, (*worker).writeOverOutsider},
	{"Handover after an unknown outcome", 4, (*worker).handOver},
	{"Write to a row that another job of the client has claimed", 2, (*worker).touchNeighbour},
	{"Modify after AcceptQueued", 2, (*worker).modifyAfterQueued},
	{"Two updates of one row", 2, (*worker).updateTwice},
	{"Where with a null", 2, (*worker).takeIfUnowned},
	{"Transact on a missing row", 2, (*worker).createIfAbsent},
	{"Create that clashes", 3, (*worker).createClashing},
	{"A job that changes nothing", 2, (*worker).changeNothing},
	{"Another job under a used key", 1, (*worker).reuseKey},
}

// ticket is the row that drills work on.
type ticket struct {
	ID     string  `json:"id"`
	Status string  `json:"status"`
	Count  int     `json:"count"`
	Owner  *string `json:"owner"`
	Email  string  `json:"email"`
}

// newTicket has an email of its own, since that column is unique in a connected database.
func newTicket(id string) ticket { return ticket{ID: id, Status: todo, Email: id + "@example.com"} }

func drillSchema(s setup) ablotest.Option {
	return ablotest.WithSchema(ablotest.Model{Key: rowModel}, ablotest.Model{Key: jobModel}, ablotest.Model{
		Key: ticketModel,
		Fields: map[string]ablotest.Field{
			"status": {Type: "string"}, "count": {Type: "number"}, "owner": {Type: "string", Optional: true},
			"email": {Type: "string", Unique: s.connected()},
		},
	})
}

func (e *episode) runDrills() {
	var crew sync.WaitGroup
	for i := range drillers {
		w := &worker{episode: e, dice: e.dice.split(), name: fmt.Sprint("d", i)}
		if e.dice.percent(33) {
			w.process = e.newProcess("") // a key that expires would be a fault
			w.process.spared.Store(true)
		} else {
			w.process = e.newProcess(pick(e.dice, "", w.name))
		}
		crew.Go(func() { w.work(drills, turnsInDrill) })
	}
	crew.Wait()
}

// beginDrill starts an operation that is calm if its process meets no faults.
func (w *worker) beginDrill(path string) *op {
	o := w.begin(path)
	o.calm.Store(w.process.spared.Load())
	o.audit = func() {}
	return o
}

// addTicket creates a row past the faults. Seeding it would cut short the lag of other drills' writes.
func (w *worker) addTicket(id string) string {
	if _, err := ablo.NewModel[ticket](w.bystander(), ticketModel).Create(context.Background(), newTicket(id)); err != nil {
		w.failf("a write with no fault failed: %v", err)
	}
	return id
}

// bystander is a client that meets no faults, and is a participant of its own.
func (w *worker) bystander() *ablo.Client {
	return w.ablo.Client(ablo.WithAPIKey("sk_bystander_"+w.name), ablo.WithExclusiveKey())
}

// storedTicket returns the zero value for a missing row.
func (e *episode) storedTicket(id string) (stored ticket) {
	row, _ := e.ablo.Row(ticketModel, id)
	_ = json.Unmarshal(must(json.Marshal(row)), &stored) // the schema keeps the types right
	return stored
}

// expect fails a calm call that ended otherwise than with want.
func (o *op) expect(want error) {
	if o.calm.Load() && !errors.Is(o.err, want) {
		o.failf("wrong end without a fault (%v, not %v)", o.err, want)
	}
}

// times is 1 for an effect that is there.
func times(there bool) int {
	if there {
		return 1
	}
	return 0
}
