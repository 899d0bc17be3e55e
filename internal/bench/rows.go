package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/surewrite/surewrite/ablo"
)

func rowID(i int) string { return fmt.Sprintf("task_%06d", i) }

// task is the usual row: 12 mixed fields in about 600 bytes.
type task struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	Body      string    `json:"body"`
	Status    string    `json:"status"`
	Assignee  string    `json:"assignee"`
	Parent    *string   `json:"parent"`
	Labels    []string  `json:"labels"`
	Count     int       `json:"count"`
	Score     float64   `json:"score"`
	Urgent    bool      `json:"urgent"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

func newTask(i int) task {
	created := time.Date(2026, 8, 15, 9, 30, i, 125e6, time.UTC)
	return task{
		ID: rowID(i), Title: fmt.Sprint("Check the figures in quarterly report ", i),
		Body: strings.Repeat("Compare each total with the ledger. ", 8), Status: "open", Assignee: "agent:reviewer",
		Labels: []string{"finance", "review", "q3"}, Count: i, Score: float64(i) + 0.75, Urgent: i%2 == 1,
		CreatedAt: created, UpdatedAt: created.Add(time.Hour),
	}
}

// newFields is a task with no struct behind it.
func newFields(i int) ablo.Fields {
	t := newTask(i)
	return ablo.Fields{
		"id": t.ID, "title": t.Title, "body": t.Body, "status": t.Status, "assignee": t.Assignee, "parent": nil,
		"labels": []any{"finance", "review", "q3"}, "count": float64(t.Count), "score": t.Score, "urgent": t.Urgent,
		"createdAt": t.CreatedAt.Format(time.RFC3339Nano), "updatedAt": t.UpdatedAt.Format(time.RFC3339Nano),
	}
}

type small struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Count  int    `json:"count"`
}

func newSmall(i int) small { return small{ID: rowID(i), Status: "open", Count: i} }

// wide has 40 short fields.
type wide struct {
	ID         string  `json:"id"`
	Name       string  `json:"name"`
	Email      string  `json:"email"`
	Phone      string  `json:"phone"`
	Company    string  `json:"company"`
	Street     string  `json:"street"`
	City       string  `json:"city"`
	Region     string  `json:"region"`
	Country    string  `json:"country"`
	Currency   string  `json:"currency"`
	Locale     string  `json:"locale"`
	Plan       string  `json:"plan"`
	Source     string  `json:"source"`
	Owner      string  `json:"owner"`
	Stage      string  `json:"stage"`
	Visits     int64   `json:"visits"`
	Orders     int64   `json:"orders"`
	Refunds    int64   `json:"refunds"`
	Seats      int64   `json:"seats"`
	Credits    int64   `json:"credits"`
	Points     int64   `json:"points"`
	Invoices   int64   `json:"invoices"`
	Tickets    int64   `json:"tickets"`
	Logins     int64   `json:"logins"`
	Devices    int64   `json:"devices"`
	Balance    float64 `json:"balance"`
	Revenue    float64 `json:"revenue"`
	Discount   float64 `json:"discount"`
	Tax        float64 `json:"tax"`
	Latitude   float64 `json:"latitude"`
	Longitude  float64 `json:"longitude"`
	Rating     float64 `json:"rating"`
	Risk       float64 `json:"risk"`
	Active     bool    `json:"active"`
	Verified   bool    `json:"verified"`
	Trial      bool    `json:"trial"`
	Blocked    bool    `json:"blocked"`
	Subscribed bool    `json:"subscribed"`
	Partner    bool    `json:"partner"`
	Archived   bool    `json:"archived"`
}

func newWide(i int) wide {
	n, x := int64(i), float64(i)
	return wide{
		ID: rowID(i), Name: fmt.Sprint("Customer ", i), Email: "billing@example.com", Phone: "+1 555 0100",
		Company: "Example Ltd", Street: "1 Main Street", City: "Springfield", Region: "North", Country: "US",
		Currency: "USD", Locale: "en-US", Plan: "team", Source: "referral", Owner: "agent:sales", Stage: "renewal",
		Visits: n * 31, Orders: n, Refunds: n % 3, Seats: 25, Credits: n * 1000, Points: n * 7, Invoices: 12,
		Tickets: n % 9, Logins: n * 5, Devices: 4,
		Balance: x + 0.25, Revenue: x * 19.99, Discount: 0.15, Tax: 0.2, Latitude: 39.7817, Longitude: -89.6501,
		Rating: 4.5, Risk: 0.031,
		Active: true, Verified: true, Trial: i%2 == 0, Blocked: i%50 == 0, Subscribed: true, Partner: i%7 == 0, Archived: i%9 == 0,
	}
}

// nested is an order: objects within objects, a list of objects and a map.
type nested struct {
	ID       string `json:"id"`
	Customer struct {
		Name    string `json:"name"`
		Address struct {
			City     string     `json:"city"`
			Position [2]float64 `json:"position"`
		} `json:"address"`
	} `json:"customer"`
	Lines []orderLine       `json:"lines"`
	Notes map[string]string `json:"notes"`
}

type orderLine struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Price    *price `json:"price"`
}

type price struct {
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
}

func newNested(i int) nested {
	order := nested{ID: rowID(i), Notes: map[string]string{"channel": "web", "gift": "no"}}
	order.Customer.Name = fmt.Sprint("Customer ", i)
	order.Customer.Address.City, order.Customer.Address.Position = "Springfield", [2]float64{39.7817, -89.6501}
	for n := range 5 {
		order.Lines = append(order.Lines, orderLine{fmt.Sprint("sku-", i+n), n + 1, &price{int64(1999 + i), "USD"}})
	}
	return order
}

// text has about 2 kB of prose in several scripts, with quotes and line breaks to unescape.
type text struct {
	ID   string `json:"id"`
	Body string `json:"body"`
}

func newText(i int) text {
	const paragraph = "Prüfe die Summen im \"Bericht\". Сверьте итоги с книгой. 合計を台帳と照合してください。 Ελέγξτε τα σύνολα ✅🧾\n"
	return text{ID: rowID(i), Body: fmt.Sprint(i, strings.Repeat(paragraph, 12))}
}
