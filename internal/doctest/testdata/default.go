package prelude

import (
	"context"
	"errors"
	"iter"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"

	"github.com/surewrite/surewrite/ablo"
	"github.com/surewrite/surewrite/ablo/ablotest"
	"github.com/surewrite/surewrite/ablo/ablotest/stream"
	"github.com/surewrite/surewrite/ablo/mirror"
	"github.com/surewrite/surewrite/ablo/realtime"
	_ "github.com/surewrite/surewrite/ablo/session" // for the whole programs in the manual
	"github.com/surewrite/surewrite/ablo/webhook"
	"github.com/surewrite/surewrite/ablo/worker"
	"github.com/surewrite/surewrite/postwind"
	"github.com/surewrite/surewrite/postwind/postwindtest"
)

type Task struct {
	ID, Status string
	Count      int
}

var TaskFields struct {
	Status, Summary *ablo.Field[Task, string]
}

var (
	ctx, freshCtx context.Context
	err           error
	client, admin *ablo.Client
	sim           *ablotest.Server
	claim         *ablo.Claim[Task]
	schedule      func(context.Context) error
	tasks, jobs   *ablo.Model[Task]
	task          Task
	rows          iter.Seq2[Task, error]
	grants, ids   []string
	w             *ablo.BulkWriter
	job           interface{ Ack() }

	id, orderID, projectID, saved, secret string

	addOne    func(*Task) error
	summarize func(context.Context, Task) (string, error)
	handle    func(op ablo.ChangeOp, rowID string, after *Task)
	save      func(cursor string)
)
