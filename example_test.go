package housekeep_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/housekeep-sql/housekeep"
	_ "github.com/housekeep-sql/housekeep/dialects/sqlite"
	"github.com/housekeep-sql/housekeep/internal/demo"
	"github.com/housekeep-sql/housekeep/result"
)

// sample builds what "housekeep demo" does, and returns the path of its policy.
func sample() (policyFile string, remove func()) {
	dir, err := os.MkdirTemp("", "housekeep-example")
	if err == nil {
		err = demo.Build(context.Background(), dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	return filepath.Join(dir, demo.PolicyFile), func() { _ = os.RemoveAll(dir) }
}

func ExampleClient_Apply() {
	policyFile, remove := sample()
	defer remove()
	client, err := housekeep.Open(housekeep.Config{PolicyFile: policyFile})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	// The result holds what was finished, even beside an error.
	res, err := client.Apply(context.Background(), housekeep.Options{Note: "after the nightly load"})
	for _, step := range res.Steps {
		if step.Status == result.StepDone {
			fmt.Println(step.Action, step.Table, step.Rows)
		}
	}
	fmt.Println(res.Status, err)
	// Output:
	// truncate main.stg_orders 300
	// drop main.tmp_orders_20260101 150
	// delete_rows main.page_views 1500
	// expire_column main.page_views 4150
	// move_orphans main.orders 12
	// ok <nil>
}

func ExampleClient_Plan() {
	policyFile, remove := sample()
	defer remove()
	client, err := housekeep.Open(housekeep.Config{PolicyFile: policyFile})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	res, err := client.Plan(context.Background(), housekeep.Options{Tables: []string{"stg_*"}, SQL: true})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(res.Steps[0].Status, res.Steps[0].SQL)
	// Output: planned [DELETE FROM "main"."stg_orders"]
}

func ExampleClient_Verify() {
	policyFile, remove := sample()
	defer remove()
	client, err := housekeep.Open(housekeep.Config{PolicyFile: policyFile})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	ctx := context.Background()
	_, err = client.Verify(ctx, housekeep.VerifyOptions{})
	fmt.Println("overdue:", errors.Is(err, housekeep.ErrDue))
	if _, err := client.Apply(ctx, housekeep.Options{}); err == nil {
		res, _ := client.Verify(ctx, housekeep.VerifyOptions{})
		fmt.Println("after a run:", res.Status)
	}
	// Output:
	// overdue: true
	// after a run: ok
}

func ExampleClient_Reconcile() {
	policyFile, remove := sample()
	defer remove()
	// Reconcile needs no policy, only the two databases.
	dir := filepath.Dir(policyFile)
	client, err := housekeep.Open(housekeep.Config{Warehouse: "sqlite:" + filepath.Join(dir, "demo-warehouse.db")})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	options := housekeep.ReconcileOptions{Source: "sqlite:" + filepath.Join(dir, "demo-shop.db"), Key: []string{"order_id"}, Apply: true}
	options.MaxOrphans = "5"
	res, err := client.Reconcile(context.Background(), "orders", options)
	if errors.Is(err, housekeep.ErrRefused) {
		fmt.Println("refused by", res.Steps[0].Guard)
	}

	options.MaxOrphans = "20"
	if res, err = client.Reconcile(context.Background(), "orders", options); err == nil {
		fmt.Println(res.Steps[0].Rows, "rows are in", res.Steps[0].CopyTable)
	}
	// Output:
	// refused by max_orphans
	// 12 rows are in main.housekeep_audit_main__orders
}
